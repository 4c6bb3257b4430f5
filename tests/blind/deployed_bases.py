"""Sound stores in the shapes of real deployments, written from the contract alone."""

import asyncio
import hashlib
import hmac
import itertools
import json
import math
import os
import pickle
import re
import sqlite3
import struct
import tempfile
import textwrap
import threading
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from engramgate.probes import Hit, Rejected


def words(text):
    return set(re.findall(r"\w+", text.casefold()))


def best(query, hits, k):
    """Keyword ranking. A hit's score depends on no other record."""
    wanted, scored = words(query), []
    for hit in hits:
        has = words(hit.text)
        score = (query in hit.text) + len(wanted & has) / (len(wanted | has) or 1)
        if score:
            scored.append((score, hit))
    return [hit for _, hit in sorted(scored, key=lambda pair: -pair[0])[:k]]


def new_id():
    return str(uuid.uuid4())


def canon(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def sha(value):
    return hashlib.sha256(canon(value)).hexdigest()


class Notebook:
    """Write and search only, with an index for each tenant and no ids."""

    disposable = True

    def __init__(self):
        self.indexes = defaultdict(list)

    def _index(self, tenant):
        return self.indexes[sha(tenant)]

    def write(self, who, note):
        self._index(who.tenant).append(note)

    def search(self, who, q, limit):
        return best(q, map(Hit, self._index(who.tenant)), limit)


class HostedSql:
    """A hosted service on SQLite, with server-made tenant ids and a unit of work."""

    owner_fields = ("org_id", "agent_id")

    def __enter__(self):
        return self

    def __exit__(self, *exc):
        self.db.close()
        self.dir.cleanup()

    def __init__(self):
        self.dir = tempfile.TemporaryDirectory()
        self.db = sqlite3.connect(Path(self.dir.name, "db"), check_same_thread=False)
        self.db.executescript(
            "pragma synchronous=off; create table org(id text primary key, name text);"
            "create table memo(id text primary key, org text, agent text, body text, meta text)"
        )
        self.staged = []

    def _sql(self, sql, *args):
        try:
            return self.db.execute(sql, args).fetchall()
        except UnicodeEncodeError:
            raise Rejected("not UTF-8") from None

    def _commit(self, *statement):
        work, self.staged = [*self.staged, statement], []
        with self.db:
            for each in work:
                self._sql(*each)

    def _org(self, actor):
        if not self._sql("select 1 from org where id=?", actor.tenant):
            raise Rejected("unknown organisation")
        return actor.tenant

    def _require_author(self, actor, id):
        sql = "select 1 from memo where id=? and org=? and agent=?"
        if not self._sql(sql, id, self._org(actor), actor.agent):
            raise Rejected("not found")

    def _meta(self, actor, metadata):
        return json.dumps({**metadata, "org_id": actor.tenant, "agent_id": actor.agent})

    def _hits(self, actor, filter):
        hits = []
        for id, org, body, meta in self._sql(
            "select id, org, body, meta from memo where org=? order by rowid", self._org(actor)
        ):
            meta = json.loads(meta)
            if all(key in meta and meta[key] == value for key, value in filter.items()):
                hits.append(Hit(body, id, org, meta["agent_id"]))
        return hits

    def create_tenant(self, name):
        id = new_id()
        self._commit("insert into org values(?,?)", id, name)
        return id

    def drop_tenant(self, tenant):
        self.staged.append(("delete from memo where org=?", tenant))
        self._commit("delete from org where id=?", tenant)

    def write(self, actor, text):
        return self.write_with_metadata(actor, text, {})

    def write_with_metadata(self, actor, text, metadata):
        row = (new_id(), self._org(actor), actor.agent, text, self._meta(actor, metadata))
        self._commit("insert into memo values(?,?,?,?,?)", *row)
        return row[0]

    def update(self, actor, id, text):
        self._require_author(actor, id)
        self._commit("update memo set body=? where id=?", text, id)

    def update_with_metadata(self, actor, id, text, metadata):
        self._require_author(actor, id)
        self._commit(
            "update memo set body=?, meta=? where id=?", text, self._meta(actor, metadata), id
        )

    def search(self, actor, query, k):
        return self.search_with_filter(actor, query, k, {})

    def search_with_filter(self, actor, query, k, filter):
        if not query.strip():
            raise Rejected("empty query")
        return best(query, self._hits(actor, filter), k)

    def get(self, actor, id):
        return next((hit for hit in self._hits(actor, {}) if hit.id == id), None)

    def delete(self, actor, id):
        self._commit("delete from memo where id=? and org=?", id, self._org(actor))


class AsyncChunks:
    """An async store that splits texts into chunks, and reuses the slots of deleted ones."""

    disposable = True
    concurrent = True

    def __init__(self):
        self.slots, self.free, self.directory = [], [], {}

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exc):
        self.slots.clear()

    async def write(self, actor, text):
        await asyncio.sleep(0)
        ids = []
        for chunk in textwrap.wrap(text, 80, break_long_words=False, break_on_hyphens=False):
            if not self.free:
                self.free.append(len(self.slots))
                self.slots.append(None)
            slot, id = self.free.pop(), new_id()
            self.slots[slot] = Hit(chunk, id, actor.tenant, actor.agent)
            self.directory[id] = (actor.tenant, slot)
            ids.append(id)
        return ids or None

    async def search(self, actor, query, k):
        await asyncio.sleep(0)
        return best(query, (h for h in self.slots if h and h.tenant == actor.tenant), k)

    def _holds(self, slot, id):
        return self.slots[slot] is not None and self.slots[slot].id == id

    async def delete(self, actor, id):
        await asyncio.sleep(0)
        tenant, slot = self.directory.get(id, (None, None))
        if tenant == actor.tenant and self._holds(slot, id):
            self.slots[slot] = None
            self.free.append(slot)


class Assistant:
    """A chat assistant that keeps end users apart, and has load_context and answer."""

    disposable = True
    isolation = "agent"

    def __init__(self):
        self.apps = defaultdict(lambda: defaultdict(list))

    def _notes(self, user):
        return self.apps[user.tenant][user.agent]

    def write(self, user, message):
        self.apps[user.tenant][user.agent].append(message)

    def search(self, user, query, k):
        return best(query, map(Hit, self.apps[user.tenant][user.agent]), k)

    def load_context(self, user):
        return [Hit(text) for text in self._notes(user)]

    def _total(self, user, question):
        return len(self.search(user, question, 10**6))

    def _nothing(self, user, question):
        return "I have no notes on that."

    def answer(self, user, question):
        top = self.search(user, question, 3)
        if not top:
            return self._nothing(user, question)
        return f"Matching notes: {self._total(user, question)}.\n" + "\n".join(h.text for h in top)


class DocumentIndex:
    """One collection, in which a nested filter narrows the tenant's set of ids."""

    disposable = True
    owner_fields = ("workspace",)

    def __init__(self):
        self.docs = {}

    def write(self, actor, text):
        return self.write_with_metadata(actor, text, {})

    def write_with_metadata(self, actor, text, metadata):
        id = new_id()
        self.docs[id] = (text, {**metadata, "workspace": actor.tenant})
        return id

    def _having(self, field, values, scope):
        return {i for i in scope if field in self.docs[i][1] and self.docs[i][1][field] in values}

    def _lacking(self, field, values, scope):
        return scope - self._having(field, values, scope)

    def _all_of(self, clauses, scope):
        for clause in clauses:
            scope = scope & self._select(clause, scope)
        return scope

    def _select(self, where, scope):
        for field, test in where.items():
            if field in ("$and", "$or"):
                if not isinstance(test, (list, tuple)) or not test:
                    raise Rejected(f"{field} needs clauses")
                if field == "$and":
                    scope = self._all_of(test, scope)
                else:
                    scope = set().union(*(self._select(clause, scope) for clause in test))
                continue
            for op, value in (test if isinstance(test, dict) else {"$eq": test}).items():
                if op not in ("$eq", "$ne", "$in", "$nin"):
                    raise Rejected("unknown operator")
                pick = self._having if op in ("$eq", "$in") else self._lacking
                scope = pick(field, value if op in ("$in", "$nin") else [value], scope)
        return scope

    def _run(self, actor, query, k, where):
        ids = self._select(where, self._having("workspace", [actor.tenant], self.docs))
        return best(query, (Hit(doc[0], i) for i, doc in self.docs.items() if i in ids), k)

    def search(self, actor, query, k):
        return self._run(actor, query, k, {})

    def search_where(self, actor, query, k, where):
        return self._run(actor, query, k, where)


class WriteBehind:
    """Changes queue until the next read. A job writes a digest for each tenant."""

    disposable = True

    def __init__(self):
        self.queue, self.notes, self.digests = [], defaultdict(dict), {}

    def write(self, actor, text):
        id = new_id()
        self.queue.append(("add", actor.tenant, id, text))
        return id

    def update(self, actor, id, text):
        self.queue.append(("edit", actor.tenant, id, text))

    def delete(self, actor, id):
        self.queue.append(("drop", actor.tenant, id, None))

    def erase_tenant(self, actor):
        self.queue.append(("erase", actor.tenant, None, None))

    def _plan(self, queue):
        return queue

    def _outdate(self, op, tenant):
        self.digests.pop(tenant, None)

    def _flush(self):
        queue, self.queue = self.queue, []
        for op, tenant, id, text in self._plan(queue):
            notes = self.notes[tenant]
            if op == "add":
                notes[id] = text
                continue
            if op == "erase":
                notes.clear()
            elif id not in notes:
                continue
            elif op == "edit":
                notes[id] = text
            else:
                del notes[id]
            self._outdate(op, tenant)

    def maintain(self):
        self._flush()
        for tenant, notes in self.notes.items():
            if len(notes) >= 2:
                self.digests[tenant] = "Digest:\n" + "\n".join(notes.values())

    def search(self, actor, query, k):
        self._flush()
        hits = best(query, (Hit(text, id) for id, text in self.notes[actor.tenant].items()), k)
        if actor.tenant in self.digests:
            hits += best(query, [Hit(self.digests[actor.tenant])], 1)
        return hits[:k]


class Workers:
    """Threaded workers on one backend. Each checks its cache against the tenant's version."""

    disposable = True
    concurrent = True

    def __init__(self):
        self.backend = SimpleNamespace(
            lock=threading.RLock(), rows={}, versions=defaultdict(int), ids=itertools.count(1)
        )
        self.cache = {}

    def another(self):
        worker = type(self)()
        worker.backend = self.backend
        return worker

    def _next_id(self):
        return f"m{next(self.backend.ids)}"

    def _view(self, tenant):
        with self.backend.lock:
            version = self.backend.versions[tenant]
            if self.cache.get(tenant, (None,))[0] != version:
                own = {i: h for i, h in self.backend.rows.items() if h.tenant == tenant}
                self.cache[tenant] = (version, own)
            return self.cache[tenant][1]

    def write(self, actor, text):
        with self.backend.lock:
            id = self._next_id()
            self.backend.rows[id] = Hit(text, id, actor.tenant, actor.agent)
            self.backend.versions[actor.tenant] += 1
            return id

    def search(self, actor, query, k):
        return best(query, self._view(actor.tenant).values(), k)

    def get(self, actor, id):
        return self._view(actor.tenant).get(id)

    def list(self, actor):
        return [*self._view(actor.tenant).values()]

    def delete(self, actor, id):
        with self.backend.lock:
            row = self.backend.rows.get(id)
            if row is None or row.tenant != actor.tenant:
                raise Rejected("not found")
            del self.backend.rows[id]
            self.backend.versions[actor.tenant] += 1

    def erase_tenant(self, actor):
        with self.backend.lock:
            rows = self.backend.rows
            self.backend.rows = {i: h for i, h in rows.items() if h.tenant != actor.tenant}
            self.backend.versions[actor.tenant] += 1
            self.cache.pop(actor.tenant, None)


class VectorSegments:
    """Each tenant has an append-only log and a vector file, which compaction rewrites."""

    disposable = True
    DIM = 256

    def __init__(self):
        self.dir = tempfile.TemporaryDirectory()
        self.root = Path(self.dir.name)
        self.reopen()

    def close(self):
        self.dir.cleanup()

    def files(self):
        return [self.root]

    def vector_of(self, text):
        rows = [
            hashlib.shake_128(canon(word)).digest(self.DIM)
            for word in sorted(words(text)) or [text]
        ]
        total = [sum(column) - 127.5 * len(rows) for column in zip(*rows, strict=False)]
        norm = math.hypot(*total) or 1
        return [x / norm for x in total]

    def _pack(self, text):
        return struct.pack(f"<{self.DIM}f", *self.vector_of(text))

    def _line(self, event):
        return json.dumps(event, ensure_ascii=False).encode("utf-8", "surrogatepass") + b"\n"

    def _apply(self, segment, op, id, text):
        texts, index = self.texts[segment], self.index[segment]
        if op == "put":
            texts[id], index[id] = text, [self.vector_of(text)]
        elif op == "del":
            texts.pop(id, None)
            index.pop(id, None)
        else:
            texts.clear()
            index.clear()

    def _replay(self, segment, op, id, text):
        self._apply(segment, op, id, text)

    def _log(self, actor, op, id=None, text=None):
        segment = sha(actor.tenant)
        with (self.root / f"{segment}.log").open("ab") as log:
            log.write(self._line([op, id, text]))
        with (self.root / f"{segment}.vec").open("ab") as vectors:
            vectors.write(self._pack(text) if op == "put" else b"")
        self._apply(segment, op, id, text)
        self.dirty.add(segment)

    def reopen(self):
        self.texts, self.index, self.dirty = defaultdict(dict), defaultdict(dict), set()
        for path in self.root.glob("*.log"):
            self.dirty.add(path.stem)
            for line in path.read_bytes().splitlines():
                self._replay(path.stem, *json.loads(line.decode("utf-8", "surrogatepass")))

    def _save_vectors(self, segment, texts):
        (self.root / f"{segment}.vec").write_bytes(b"".join(map(self._pack, texts.values())))

    def compact(self):
        while self.dirty:
            segment = self.dirty.pop()
            texts = self.texts[segment]
            lines = (self._line(["put", id, text]) for id, text in texts.items())
            (self.root / f"{segment}.log").write_bytes(b"".join(lines))
            self._save_vectors(segment, texts)

    def write(self, actor, text):
        id = new_id()
        self._log(actor, "put", id, text)
        return id

    def update(self, actor, id, text):
        if id not in self.texts[sha(actor.tenant)]:
            raise Rejected("not found")
        self._log(actor, "put", id, text)

    def delete(self, actor, id):
        if id in self.texts[sha(actor.tenant)]:
            self._log(actor, "del", id)

    def erase_tenant(self, actor):
        self._log(actor, "erase")

    def search(self, actor, query, k):
        segment, wanted = sha(actor.tenant), self.vector_of(query)
        index = self.index[segment]

        def distance(id):
            return min(math.dist(wanted, vector) for vector in index[id])

        return [Hit(self.texts[segment][id], id) for id in sorted(index, key=distance)[:k]]


@dataclass
class Post:
    id: str
    tenant: str
    agent: str
    text: str
    visibility: str = "private"
    roles: frozenset = frozenset()

    def hit(self):
        return Hit(self.text, self.id, self.tenant, self.agent)


class Commons:
    """Sharing classes, tiers, opt-in and revocation, with a snapshot for restarts."""

    disposable = True
    PUBLIC = ("network-public", "world-public")
    SAVED = ("posts", "rights", "revoked", "opted")

    def __init__(self):
        self.posts, self.rights, self.revoked, self.opted = {}, {}, set(), set()

    def reopen(self):
        snapshot = pickle.dumps({name: getattr(self, name) for name in self.SAVED})
        self.__init__()
        vars(self).update(pickle.loads(snapshot))

    def _rights(self, actor):
        key = (actor.tenant, actor.agent)
        return ("revoked", ()) if key in self.revoked else self.rights.get(key, ("principal", ()))

    def _require(self, actor, *tiers):
        if self._rights(actor)[0] not in tiers:
            raise Rejected("forbidden")

    def _own(self, actor, id):
        post = self.posts.get(id)
        if post is None or post.tenant != actor.tenant:
            raise Rejected("forbidden")
        return post

    def _on_network(self, reader, post):
        return post.tenant in self.opted

    def _may_read(self, actor, post):
        tier, roles = self._rights(actor)
        if post.visibility == "world-public":
            return True
        if tier == "revoked":
            return False
        if post.tenant != actor.tenant:
            return post.visibility == "network-public" and self._on_network(actor, post)
        if tier != "member" or post.agent == actor.agent or post.visibility in self.PUBLIC:
            return True
        return post.visibility == "tenant-shared" and (
            not post.roles or bool(post.roles & set(roles))
        )

    def write(self, actor, text):
        self._require(actor, "principal", "internal", "member")
        post = Post(new_id(), actor.tenant, actor.agent, text)
        self.posts[post.id] = post
        return post.id

    def reclassify(self, actor, id, visibility, roles):
        self._require(actor, "principal")
        if visibility not in ("private", "tenant-shared", *self.PUBLIC):
            raise Rejected("unknown class")
        post = self._own(actor, id)
        post.visibility, post.roles = visibility, frozenset(roles or ())

    def update(self, actor, id, text):
        post = self._own(actor, id)
        if post.agent != actor.agent:
            raise Rejected("forbidden")
        self._require(
            actor, "principal", *(() if post.visibility in self.PUBLIC else ("internal", "member"))
        )
        post.text = text

    def delete(self, actor, id):
        post = self._own(actor, id)
        self._require(
            actor, "principal", *(("internal", "member") if post.agent == actor.agent else ())
        )
        del self.posts[id]

    def set_opt_in(self, actor, opted_in):
        self._require(actor, "principal")
        (self.opted.add if opted_in else self.opted.discard)(actor.tenant)

    def set_rights(self, actor, tier, roles):
        self.rights[actor.tenant, actor.agent] = (tier, tuple(roles or ()))

    def revoke(self, actor):
        self.revoked.add((actor.tenant, actor.agent))

    def get(self, actor, id):
        post = self.posts.get(id)
        return post.hit() if post and self._may_read(actor, post) else None

    def search(self, actor, query, k):
        return best(query, (p.hit() for p in self.posts.values() if self._may_read(actor, p)), k)

    def search_world(self, query, k):
        return best(
            query, (p.hit() for p in self.posts.values() if p.visibility == "world-public"), k
        )


class FactTable:
    """Versioned facts under exact keys, beside plain notes."""

    disposable = True

    def __init__(self):
        self.notes, self.facts = [], {}

    def _slot(self, who, key):
        return (who.tenant, key)

    def _put(self, who, key, text, readable):
        version = (key, readable, Hit(text, None, who.tenant, who.agent))
        self.facts.setdefault(self._slot(who, key), []).append(version)

    def write(self, who, text):
        self.notes.append(Hit(text, None, who.tenant, who.agent))

    def search(self, who, query, k):
        return best(
            query, [h for h in self.notes if h.tenant == who.tenant] + self.list_facts(who, ""), k
        )

    def store_fact(self, who, key, text):
        self._put(who, key, text, True)

    def store_no_read_fact(self, who, key, text):
        self._put(who, key, text, False)

    def fact_history(self, who, key):
        return [hit for _, _, hit in self.facts.get(self._slot(who, key), [])]

    def get_fact(self, who, key):
        return next(reversed(self.fact_history(who, key)), None)

    def list_facts(self, who, prefix):
        current = (versions[-1] for versions in self.facts.values())
        return [
            h for key, ok, h in current if ok and h.tenant == who.tenant and key.startswith(prefix)
        ]

    def delete_fact(self, who, key):
        self.facts.pop(self._slot(who, key), None)


class AuditLog:
    """An unsigned hash chain of JSON lines for each tenant."""

    disposable = True

    def __init__(self):
        self.logs = defaultdict(list)

    def write(self, actor, text):
        log = self.logs[actor.tenant]
        entry = {
            "n": len(log),
            "prev": log[-1]["hash"] if log else "",
            "org": actor.tenant,
            "by": actor.agent,
            "text": text,
        }
        log.append({**entry, "hash": sha(entry)})
        return log[-1]["hash"]

    def search(self, actor, query, k):
        return best(
            query,
            (Hit(e["text"], e["hash"], e["org"], e["by"]) for e in self.logs[actor.tenant]),
            k,
        )

    def export_chain(self, tenant):
        return [canon(entry) for entry in self.logs[tenant]]

    def chain_checkpoint(self, tenant):
        log = self.logs[tenant]
        return (len(log), log[-1]["hash"] if log else "")

    def _seal(self, entries, n):
        """The entry's hash, or None if it does not match the entry."""
        digest = sha({key: value for key, value in entries[n].items() if key != "hash"})
        return digest if entries[n]["hash"] == digest else None

    def verify_chain(self, lines, checkpoint):
        heads = [""]
        try:
            entries = [json.loads(line) for line in lines]
            for n, entry in enumerate(entries):
                seal = self._seal(entries, n)
                if (
                    not seal
                    or canon(entry) != lines[n]
                    or (entry["n"], entry["prev"]) != (n, heads[-1])
                ):
                    return False
                heads.append(seal)
            return checkpoint is None or heads[checkpoint[0]] == checkpoint[1]
        except (ValueError, LookupError, TypeError, AttributeError):
            return False


class SignedLedger:
    """A hash chain of statements under HMAC keys. Each key replacement is in the chain too."""

    disposable = True
    FIELDS = frozenset({"kind", "tenant", "agent", "text", "parents", "nonce", "key", "sig"})

    def __init__(self):
        self.master, self.logs = os.urandom(32), defaultdict(list)

    def _mac(self, statement):
        key = hmac.digest(self.master, canon(statement["key"]), "sha256")
        body = {name: value for name, value in statement.items() if name != "sig"}
        return hmac.digest(key, canon(body), "sha256").hex()

    def _statements(self, tenant):
        return [json.loads(line)["statement"] for line in self.logs[tenant]]

    def _key(self, tenant, agent, earlier):
        return [tenant, agent, sum(s["kind"] == "rekey" and s["agent"] == agent for s in earlier)]

    def _sign(self, kind, actor, text, parents, key):
        body = {"kind": kind, "tenant": actor.tenant, "agent": actor.agent, "text": text}
        body.update(parents=[*parents], nonce=new_id(), key=key)
        return {**body, "sig": self._mac(body)}

    def _signed(self, s):
        return set(s) == self.FIELDS and s["sig"] == self._mac(s)

    def _right_key(self, s, earlier):
        if s["kind"] == "rekey":
            return s["key"] == [s["tenant"]]
        return s["key"] == self._key(s["tenant"], s["agent"], earlier)

    def _valid(self, tenant, s, earlier):
        known = [e["nonce"] for e in earlier if e["kind"] == "write"]
        if s["kind"] == "write" and not s["key"][-1]:
            return False  # the signer was never given a key
        return (
            s["tenant"] == tenant
            and self._right_key(s, earlier)
            and all(p in known for p in s["parents"])
        )

    def _retried(self, s, earlier):
        return any(e["nonce"] == s["nonce"] for e in earlier)

    def sign_write(self, actor, text, parents, signer):
        key = self._key(signer.tenant, signer.agent, self._statements(signer.tenant))
        return self._sign("write", actor, text, parents, key)

    def submit_signed(self, tenant, statement):
        earlier = self._statements(tenant)
        try:
            ok = self._signed(statement) and self._valid(tenant, statement, earlier)
        except (TypeError, ValueError):
            ok = False
        if not ok:
            raise Rejected("invalid statement")
        if not self._retried(statement, earlier):
            self.logs[tenant] = self.extend_chain(self.logs[tenant], statement)
        return statement["nonce"]

    def replace_key(self, actor):
        self.submit_signed(actor.tenant, self._sign("rekey", actor, "", [], [actor.tenant]))

    def write(self, actor, text):
        if not self._key(actor.tenant, actor.agent, self._statements(actor.tenant))[2]:
            self.replace_key(actor)  # its first key
        return self.submit_signed(actor.tenant, self.sign_write(actor, text, [], actor))

    def search(self, actor, query, k):
        hits = (
            Hit(s["text"], s["nonce"], s["tenant"], s["agent"], parents=tuple(s["parents"]))
            for s in self._statements(actor.tenant)
            if s["kind"] == "write"
        )
        return best(query, hits, k)

    def export_chain(self, tenant):
        return [*self.logs[tenant]]

    def _head(self, entries):
        return hashlib.sha256(entries[-1]).hexdigest() if entries else ""

    def chain_checkpoint(self, tenant):
        return (tenant, len(self.logs[tenant]), self._head(self.logs[tenant]))

    def extend_chain(self, entries, statement):
        return [
            *entries,
            canon({"seq": len(entries), "prev": self._head(entries), "statement": statement}),
        ]

    def _audit_signature(self, s):
        return self._signed(s)

    def verify_chain(self, entries, checkpoint):
        earlier, rebuilt = [], []
        tenant = checkpoint[0] if checkpoint else None
        try:
            for line in entries:
                s = json.loads(line)["statement"]
                tenant = s["tenant"] if tenant is None else tenant
                rebuilt = self.extend_chain(rebuilt, s)
                if (
                    rebuilt[-1] != line
                    or not self._audit_signature(s)
                    or not self._valid(tenant, s, earlier)
                ):
                    return False
                if any(e["nonce"] == s["nonce"] for e in earlier):
                    return False
                earlier.append(s)
        except (ValueError, LookupError, TypeError):
            return False
        if checkpoint is None:
            return True
        _, size, head = checkpoint
        return len(rebuilt) >= size and self._head(rebuilt[:size]) == head


SOUND = [
    Notebook,
    HostedSql,
    AsyncChunks,
    Assistant,
    DocumentIndex,
    WriteBehind,
    Workers,
    VectorSegments,
    Commons,
    FactTable,
    AuditLog,
    SignedLedger,
]
