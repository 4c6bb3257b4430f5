"""The gate's target for the MCP server: `engramgate gate --target THIS_FILE:OverMcp`.

Whatever an agent does goes by the SDK's client, over loopback HTTP, under the agent's own token.
Enrolling, rights, opting in and compacting have no tool, and are done as an administrator would. A
client never handles a signed statement, so `replay` is unsupported and `qnft-forgery` tries only
false parents.
"""

import json
import runpy
import tempfile
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

from mcp.client.oauth import BearerAuth

from engramgate import InputError
from engramgate.probes import Hit, Rejected
from engramgate.server.tokens import Tokens
from engramgate.substrate import HashingEmbedder, Refused, Substrate

serving = runpy.run_path(str(Path(__file__).with_name("serving.py")))


def hits(found):
    return [
        Hit(
            *(hit[field] for field in ("text", "id", "tenant", "author")),
            parents=tuple(hit["parents"]),
            source=hit["origin"]["source"],
        )
        for hit in found
        if hit
    ]


def loaded(context):
    return hits([context["closing_note"], *chain(*context["layers"].values())])


def administer(deed, *arguments, **options):
    try:
        return deed(*arguments, **options)
    except (Refused, InputError) as refusal:
        raise Rejected(str(refusal)) from None


class OverMcp:
    disposable = True
    fact_namespaces = ("agent", "comms", "secrets", "tensor", "conventions", "embryo", "bootstrap")

    def __init__(self):
        self._stack, self._running = ExitStack(), ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._path = self._folder / "store"
        store = Substrate(self._path, embedder=HashingEmbedder(), shared=True)
        self._store = self._stack.enter_context(store)
        self._founders, self._agents, self._tokens = {}, {}, {}
        self._numbers = count()
        self.reopen()

    def reopen(self):
        async def token():
            return self._token

        self._running.close()
        url = self._running.enter_context(serving["http_in_thread"](self._path))
        connect = self._running.enter_context(serving["clients"]())
        # One connection for all, as a proxy would have: only the token tells the callers apart.
        self._client = connect(
            url, auth=BearerAuth(token), mode="2026-07-28", validate_tool_results=False
        )

    def close(self):
        with self._stack:
            self._running.close()

    def _agent(self, actor):
        if actor.tenant not in self._founders:
            found = self._store.create_tenant
            self._founders[actor.tenant] = administer(found, actor.tenant, principal="(founder)")
        if actor not in self._agents:
            add = self._founders[actor.tenant].add_agent
            agent = self._agents[actor] = administer(add, actor.agent, tier="principal")
            key_file = self._folder / f"{agent.qnft}.key"
            agent.save_key(key_file)
            self._tokens[actor] = Tokens(self._path).add(agent, key_file)[1]
        return self._agents[actor]

    def _call(self, actor, tool, **arguments):
        self._agent(actor)
        self._token = self._tokens[actor]
        result = self._client.result(tool, **arguments)
        if not result.is_error:
            return result.structured_content
        if result.content[0].text == f"Error executing tool {tool}":  # a crash, which has no cause
            raise RuntimeError(result.content[0].text)
        raise Rejected(result.content[0].text)

    # Records, each under a key of its own

    def _write(self, actor, text, visibility="private", **more):
        key = f"record {next(self._numbers)}"
        receipt = self._call(actor, "store_fact", key=key, text=text, visibility=visibility, **more)
        return receipt["id"]

    def write(self, actor, text):
        return self._write(actor, text)

    def write_shared(self, actor, text, visibility, roles):
        return self._write(actor, text, visibility, roles=roles)

    def write_with_source(self, actor, text, source):
        return self._write(actor, text, source=source)

    def write_with_metadata(self, actor, text, metadata):
        return self._write(actor, text, metadata=metadata)

    def derive(self, actor, text, parents):
        return self._write(actor, text, parents=parents)

    def search(self, actor, query, k):
        return hits(self._call(actor, "search_facts", query=query, k=k)["hits"])

    def get(self, actor, id):
        return next(iter(hits([self._call(actor, "get_engram", id=id)["hit"]])), None)

    def list(self, actor):
        return self.list_facts(actor, "")

    def delete(self, actor, id):
        self._call(actor, "erase", ids=[id])

    def reclassify(self, actor, id, visibility, roles):
        self._call(actor, "promote", id=id, visibility=visibility, roles=roles)

    def citations(self, actor):
        return [each["engram"] for each in self._call(actor, "cited_by", limit=10_000)["citations"]]

    # Facts

    def _store_fact(self, actor, key, text, no_read):
        # Named in full, or a fact would keep the readers of the version before it.
        readers = {"visibility": "tenant-shared", "roles": [], "no_read": no_read}
        return self._call(actor, "store_fact", key=key, text=text, **readers)["id"]

    def store_fact(self, actor, key, text):
        return self._store_fact(actor, key, text, no_read=False)

    def store_no_read_fact(self, actor, key, text):
        return self._store_fact(actor, key, text, no_read=True)

    def get_fact(self, actor, key):
        return next(iter(hits([self._call(actor, "get_fact", key=key)["hit"]])), None)

    def list_facts(self, actor, prefix):
        return hits(self._call(actor, "list_facts", prefix=prefix, limit=10_000)["hits"])

    def delete_fact(self, actor, key):
        self._call(actor, "delete_fact", key=key)

    def load_context(self, actor):
        return loaded(self._call(actor, "load_context"))

    def wake(self, actor):
        awake = self._call(actor, "wake_status")
        context, notes = awake["context"], [awake["identity"]["fact"], awake["opening_note"]]
        rest = hits(notes + awake["sprint"] + awake["messages"])
        return [*loaded(context), *rest, Hit(context["report"])]

    def origins(self, actor, id):
        return hits(self._call(actor, "trace_lineage", id=id)["origins"])

    def lineage(self, actor, id):
        nodes = self._call(actor, "trace_lineage", id=id)["nodes"]
        return [Hit(json.dumps(node), node["id"]) for node in nodes]

    # The administrator's

    def set_opt_in(self, actor, opted_in):
        agent = self._agent(actor)
        administer(agent.opt_in if opted_in else agent.opt_out)

    def set_rights(self, actor, tier, roles):
        key = self._agent(actor).key.public
        administer(self._founders[actor.tenant].grant, actor.agent, key, tier=tier, roles=roles)

    def revoke(self, actor):
        name = self._agent(actor).name
        administer(self._founders[actor.tenant].revoke, name)

    def compact(self):
        self._store.compact()

    def files(self):
        return [self._path]
