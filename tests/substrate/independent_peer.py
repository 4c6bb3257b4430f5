"""An operator with one tenant and one peer, from docs/reference/protocol.md and formats.md.

It keeps everything in memory, and has no limits on rate or connections. It searches by shared
words. Its engrams are network-public until they are demoted or erased, and it cites from outside
its log, as a peer is shown no proof of a citation.
"""

import base64
import http.client
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

from independent_verifier import (
    ID,
    OPERATORS,
    QUOTED,
    SIG,
    SUCCESSORS,
    Broken,
    Excerpt,
    Log,
    canon,
    check_signature,
    commitment,
    count,
    endorsed,
    extend_line,
    fits,
    key_id,
    merkle_root,
    node,
    operator_name,
    parse_vkey,
    qnft,
    require,
    rule,
    sha256,
    split,
    statement_id,
    tagged,
)
from nacl.signing import SigningKey

PATH, HEADER = "/federation/v1", "Engramgate-Signature"
TREE, WHO = {"size": count, "root": ID}, {"name": str, "cause": str}
MESSAGE = (
    {"type": "citation", "cited": [ID], "tenant": WHO, "agent": WHO}
    | {"seq": count, "engram": ID, "step": (ID, None)},
    {"type": "withdrawal", "engram": ID, "seq": count, "erased": bool},
)
ASK = (
    {"type": "search", "query": str, "k": lambda k: count(k) and 0 < k <= 1000, "tags?": [str]},
    {"type": ("get", "trace"), "ids": lambda ids: fits(ids, [ID]) and 0 < len(ids) <= 1000},
    {"type": "consistency", "pairs": [{"log": ID, "old": TREE, "new": TREE}]},
    {"type": "deliver", "messages": [MESSAGE]},
)
REQUEST = {"operator": ID, "successors": SUCCESSORS, "to": ID, "time_ms": count}
REQUEST |= {"nonce": ID, "ask": ASK}
HIT = {"id": ID, "salt": ID, "content": dict, "checkpoint": str, "entries": [QUOTED]}


class Declined(Exception):
    """Its argument is an HTTP status."""


def now():
    return time.time_ns() // 10**6


def public(key):
    return bytes(key.verify_key).hex()


def sign(key, message):
    return key.sign(message).signature.hex()


def sign_note(text, name, key):
    blob = key_id(name, public(key)) + key.sign(text.encode()).signature
    return f"{text}\n\u2014 {name} {base64.b64encode(blob).decode()}\n"


def inclusion(hashes, index):
    if len(hashes) == 1:
        return []
    left = split(len(hashes))
    if index < left:
        return [*inclusion(hashes[:left], index), merkle_root(hashes[left:]).hex()]
    return [*inclusion(hashes[left:], index - left), merkle_root(hashes[:left]).hex()]


def consistency(hashes, old, whole=True):
    if old == len(hashes):
        return [] if whole else [merkle_root(hashes).hex()]
    left = split(len(hashes))
    if old <= left:
        return [*consistency(hashes[:left], old, whole), merkle_root(hashes[left:]).hex()]
    return [*consistency(hashes[left:], old - left, False), merkle_root(hashes[:left]).hex()]


def roots_from(old_root, old, new, proof, whole=True):
    """The old and the new root that a consistency proof leads to."""
    if old == new:
        (root,) = [old_root, *proof] if whole else map(bytes.fromhex, proof)
        return root, root
    left, sibling = split(new), bytes.fromhex(proof[-1])
    if old <= left:
        before, after = roots_from(old_root, old, left, proof[:-1], whole)
        return before, node(after, sibling)
    before, after = roots_from(old_root, old - left, new - left, proof[:-1], False)
    return node(sibling, before), node(sibling, after)


def tree(checkpoint):
    return {"size": checkpoint.size, "root": checkpoint.root.hex()}


class Peer:
    def __init__(self, tenant, agent):
        self.key, self.agent_key, self.successors = SigningKey.generate(), SigningKey.generate(), []
        self.first, self.names = public(self.key), (tenant, agent)
        self.name = operator_name(self.first)
        encoded = base64.b64encode(b"\x01" + bytes(self.key.verify_key)).decode()
        self.vkey = f"{self.name}+{key_id(self.name, self.first).hex()}+{encoded}"
        self.tenant = qnft(tenant, self.first, "")
        self.agent = qnft(agent, self.tenant, "")
        self.log, self.leaves, self.texts = Log(self.first, self.name), [], {}
        self.given, self.answered, self.longest, self.withdrawn = set(), set(), {}, {}
        self.outbox, self.lock = [], threading.RLock()
        self.append("genesis", name=tenant, cause="", operator=self.first, principal=agent)

    def meet(self, url, vkey):
        self.other_url, self.other_line = urlsplit(url), [parse_vkey(vkey)[1]]
        self.other = self.other_line[0]

    def hear(self, tag, body, successors, signature):
        """Check the other's line and signature, and remember the line."""
        line = extend_line([self.other], successors)
        require(line[: len(self.other_line)] == self.other_line and fits(signature, SIG))
        check_signature(line[-1], tagged(tag, sha256(body)), signature)
        self.other_line = line

    # Its own log

    def append(self, kind, **body):
        actor, key = self.agent, self.agent_key
        if kind in OPERATORS:
            actor, key = qnft("operator", "", self.first), self.key
        with self.lock:
            statement = {"v": 1, "log": self.tenant, "type": kind, "actor_qnft_seed_hex": actor}
            statement |= {"key": public(key), "n": self.log.counters[actor] + 1, "body": body}
            leaf = {"chain_seq": len(self.leaves), "time_ms": now(), "statement": statement}
            leaf["h_prev"] = (self.log.hashes[-1] if self.leaves else bytes(32)).hex()
            leaf["sig"] = sign(key, tagged("signature", canon(statement)))
            self.log.add(canon(leaf))
            self.leaves.append(canon(leaf))
        return statement_id(statement)

    def write(self, text, parents=(), **more):
        salt, content = os.urandom(32).hex(), {"text": text, **more}
        body = {"visibility_class": "network-public", "roles": [], "parent_chain": list(parents)}
        engram = self.append("write", commitment=commitment(salt, content), step=None, **body)
        self.texts[engram] = {"salt": salt, "content": content}
        return engram

    def withdraw(self, engram, erased):
        if erased:
            self.append("erasure", engrams=[engram])
            del self.texts[engram]
        else:
            self.append("reclassification", engram=engram, visibility_class="private", roles=[])
        message = {"type": "withdrawal", "engram": engram, "seq": self.log.seq, "erased": erased}
        self.outbox.append(message)

    def rotate(self):
        old, self.key = self.key, SigningKey.generate()
        endorsement = sign(old, endorsed(self.first, public(self.key)))
        self.successors.append({"key": public(self.key), "endorsement": endorsement})
        self.append("succession", successors=self.successors[-1:])

    def checkpoint(self, size):
        root = base64.b64encode(merkle_root(self.log.hashes[:size])).decode()
        return sign_note(f"{self.log.origin}\n{size}\n{root}\n", self.name, self.key)

    def hit(self, engram):
        shown, last = {0}, {}
        for seq, statement in enumerate(self.log.statements):
            kind, body = statement["type"], statement["body"]
            if engram in (statement_id(statement), body.get("engram")):
                shown.add(seq)
            elif kind == "policy" or (kind == "federation" and body["operator"] == self.other):
                last[kind] = seq
        shown = sorted({*shown, *last.values()})
        hashes = self.log.hashes[: shown[-1] + 1]
        entries = [
            {"kind": "entry", "leaf": self.leaves[i].decode(), "proof": inclusion(hashes, i)}
            for i in shown
        ]
        proof = {"checkpoint": self.checkpoint(len(hashes)), "entries": entries}
        return {"id": engram, **self.texts[engram], **proof}

    # Asking

    def request(self, ask, **changes):
        request = {"operator": self.first, "successors": self.successors, "to": self.other}
        request |= {"time_ms": now(), "nonce": os.urandom(32).hex(), "ask": ask}
        return json.dumps(request | changes).encode()

    def send(self, body):
        headers = {HEADER: sign(self.key, tagged("peer-request", sha256(body)))}
        connection = http.client.HTTPConnection(self.other_url.netloc, timeout=30)
        try:
            connection.request("POST", self.other_url.path + PATH, body, headers)
            reply = connection.getresponse()
            data = reply.read(2**25)
        finally:
            connection.close()
        if reply.status != 200:
            raise Declined(reply.status)
        with rule("answer"):
            answer = json.loads(data)
            require(fits(answer, {"successors": SUCCESSORS, "request": ID, "result": dict}))
            self.hear("peer-answer", data, answer["successors"], reply.getheader(HEADER))
            require(answer["request"] == sha256(body).hex())
        return answer["result"]

    def ask(self, kind, **fields):
        return self.send(self.request({"type": kind, **fields}))

    def fetch(self, kind, **fields):
        """The checked result of a search, a get or a trace, with `hits` as {id: content}."""
        result, hits = self.ask(kind, **fields), {}
        with rule("hit"):
            require(fits(result, {"hits": [HIT], "complete": bool, "behind?": dict}))
            require(len(result["hits"]) <= fields.get("k", 1000))
            for hit in result["hits"]:
                engram, content = hit["id"], hit["content"]
                excerpt = Excerpt(self.other_line, hit["checkpoint"], hit["entries"], self.first)
                require(excerpt.seq == excerpt.checkpoint.size - 1)
                require(excerpt.is_open(engram, self.first))
                require(commitment(hit["salt"], content) == excerpt.engrams[engram].commitment)
                require(kind != "get" or engram in fields["ids"])
                require(set(fields.get("tags", ())) <= set(content.get("tags", ())))
                self.follow(excerpt.id, excerpt.checkpoint)
                if excerpt.seq >= self.withdrawn.get(engram, {"seq": -1})["seq"]:
                    hits[engram] = content
        return result | {"hits": hits}

    def follow(self, log, shown):
        old, new = sorted((self.longest.get(log, shown), shown), key=lambda note: note.size)
        proof = []
        if old.size < new.size:
            pair = {"log": log, "old": tree(old), "new": tree(new)}
            (proof,) = self.ask("consistency", pairs=[pair])["proofs"]
        require(roots_from(old.root, old.size, new.size, proof) == (old.root, new.root))
        self.longest[log] = new

    def citation(self, cited, engram):
        tenant, agent = ({"name": name, "cause": ""} for name in self.names)
        message = {"type": "citation", "cited": cited, "tenant": tenant, "agent": agent}
        return message | {"seq": len(self.leaves), "engram": engram, "step": None}

    def deliver(self):
        refusals = self.ask("deliver", messages=self.outbox)["refusals"]
        self.outbox = [message for message, no in zip(self.outbox, refusals, strict=True) if no]

    # Answering

    def answer(self, body, signature):
        with rule("400"):
            request = json.loads(body)
            require(fits(request, REQUEST))
        with rule("403"):
            require((request["operator"], request["to"]) == (self.other, self.first))
            self.hear("peer-request", body, request["successors"], signature)
        with rule("409"):
            require(abs(request["time_ms"] - now()) <= 300_000)
            require(sha256(body) not in self.answered)
        self.answered.add(sha256(body))
        ask = request["ask"]
        result = getattr(self, f"on_{ask.pop('type')}")(**ask)
        answer = {"successors": self.successors, "request": sha256(body).hex(), "result": result}
        data = json.dumps(answer).encode()
        return data, sign(self.key, tagged("peer-answer", sha256(data)))

    def opened(self, ids):
        return [id for id in ids if id in self.texts and self.log.is_open(id, self.other)]

    def on_get(self, ids):
        ids = self.opened(dict.fromkeys(ids))
        self.given.update(ids)
        return {"hits": [self.hit(id) for id in ids], "complete": True}

    def on_search(self, query, k, tags=()):
        contents = {id: self.texts[id]["content"] for id in self.opened(self.texts)}
        ids = [id for id, content in contents.items() if {*tags} <= {*content.get("tags", ())}]
        words = set(query.lower().split())
        ids.sort(key=lambda id: -len(words.intersection(contents[id]["text"].lower().split())))
        return self.on_get(ids[:k])

    def on_trace(self, ids):
        parents = {statement_id(s): s["body"].get("parent_chain") for s in self.log.statements}
        found = [id for id in ids if id in self.given or self.opened([id])]
        for engram in found:
            found.extend([parent for parent in parents[engram] if parent not in found])
        return self.on_get(found)

    def on_consistency(self, pairs):
        def ours(size, root):
            return 0 < size <= len(hashes) and merkle_root(hashes[:size]).hex() == root

        def prove(log, old, new):
            if log == self.tenant and ours(**old) and ours(**new) and old["size"] <= new["size"]:
                return consistency(hashes[: new["size"]], old["size"])
            return None

        hashes = self.log.hashes
        return {"proofs": [prove(**pair) for pair in pairs]}

    def on_deliver(self, messages):
        return {"refusals": [getattr(self, f"on_{m.pop('type')}")(**m) for m in messages]}

    def on_withdrawal(self, engram, seq, erased):
        if seq >= self.withdrawn.get(engram, {"seq": -1})["seq"]:
            self.withdrawn[engram] = {"seq": seq, "erased": erased}

    def on_citation(self, cited, tenant, agent, seq, engram, step):
        if not self.given.issuperset(cited):
            return "it cites what it was never given"
        log = qnft(tenant["name"], self.other, tenant["cause"])
        if (log, engram) not in self.log.told:
            by = {"by_log": log, "by_actor": qnft(agent["name"], log, agent["cause"])}
            by |= {"by_seq": seq, "by_engram": engram, "by_step": step, "by_operator": self.other}
            self.append("notice", cited=cited, **by)
        return None

    def __enter__(self):
        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.server.peer, self.url = self, f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        peer, status, signature = self.server.peer, 200, None
        try:
            with rule("400"):
                size = int(self.headers["Content-Length"])
                require(self.path == PATH and size >= 0)
            with rule("413"):
                require(size <= 2**22)
            with peer.lock:
                data, signature = peer.answer(self.rfile.read(size), self.headers[HEADER])
        except Broken as error:
            status, data = int(str(error)), b"not carried out\n"
        self.send_response(status)
        if signature:
            self.send_header(HEADER, signature)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
