"""One history's calls to a service, with the tenants and the credentials that it was given."""

import re
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from engramgate.probes.contract import Actor, Hit, Rejected, Strings
from engramgate.probes.history import WithAside, retexted, texts_in
from engramgate.probes.operations.claims import CLAIMING
from engramgate.probes.runner.capabilities import parameters, returned
from engramgate.probes.runner.store import Misconfigured
from engramgate.probes.service import answers, paths
from engramgate.probes.service.description import Call, Description
from engramgate.probes.service.forgery import CLAIMS
from engramgate.probes.service.line import Line, Refused, has_slash
from engramgate.probes.service.pages import first_page, read_pages
from engramgate.probes.service.placeholders import fill, placeholders, spelled, strings
from engramgate.probes.service.reply import Reply, ServiceError

Filled = dict[str, Any]

_PLAIN = re.compile("[a-z][a-z0-9]{3,19}")
_STEM = 10  # characters that related names share
_NO_RECORD = "(elsewhere in the reply)"  # as an id, so that no author or source is expected
_GONE = (404, 410)
_SETTING_UP = ("start", "create_tenant", "create_agent")


@dataclass
class _Tenant:
    values: Filled
    agents: dict[str, Filled] = field(default_factory=dict)


class Visit:
    """Whoever starts one closes it."""

    def __init__(self, description: Description, line: Line) -> None:
        self._description, self._calls, self._line = description, description.calls, line
        self._values: Filled = {}
        self._tenants: dict[str, _Tenant] = {}
        self._vacant = list(description.settings.tenants)
        self._taken: list[str] = []  # the names for which listed tenants stand
        self._spellings: dict[str, str] = {}
        self._originals: dict[str, Any] = {}  # ids as the service has them, by the gate's spelling
        self._lock = threading.RLock()
        self._stack = ExitStack()

    def start(self) -> None:
        parts = [[c.sent(), self._description.reach(c)] for _, c in self._description.every_call()]
        if "folder" in placeholders(parts):
            self._values["folder"] = self._stack.enter_context(tempfile.TemporaryDirectory())
        self._stack.callback(self._line.end_sessions, servers=not self._keeps_servers())
        self._values |= self._make("start", self._calls.get("start", []), self._values)[1]
        self._stack.callback(self._make, "close", self._calls.get("close", []), self._values)

    def close(self, *, may_be_gone: bool = True) -> None:
        """The gate drops its tenants itself, but not those of a history that broke off."""
        with self._stack:
            failures = []
            for tenant in list(self._tenants) if "drop_tenant" in self._calls else ():
                try:
                    self.drop_tenant(tenant, may_be_gone=may_be_gone)
                except (Rejected, ServiceError, Misconfigured) as error:
                    name = self._tenants[tenant].values["name"]
                    failures.append(f"[drop_tenant] left the tenant named {name!a}: {error}")
            if failures:
                raise ServiceError(failures[0])

    def create_tenant(self, name: str) -> str:
        if self._description.settings.tenants:
            return self._take_listed(name)
        calls = self._calls["create_tenant"]
        is_named = not any(call.id for call in calls)
        self._check_carried({"name": name} | ({"tenant": name} if is_named else {}))
        tenant, id = _Tenant({"name": name, "tenant": name}), name
        for call in calls:
            with self._telling("create_tenant", call):
                reply = self._line.send(call, self._fresh(self._values | tenant.values))
                found = answers.ids_in(call, reply)
                tenant.values["tenant"] = found[0] if found else tenant.values["tenant"]
                is_known = bool(found) or is_named
                try:
                    if call.id and not found:
                        raise Misconfigured(self._without_id(call, reply, tenant))
                    self._keep(call, reply, tenant.values, is_secret=True)
                finally:
                    if is_known:  # so that it is dropped, whatever goes wrong from here on
                        id = self._spelling(tenant.values["tenant"])
                        self._tenants[id] = tenant
        return id

    def drop_tenant(self, tenant: str, *, may_be_gone: bool = True) -> None:
        if tenant in self._tenants:
            try:
                values = self._values | self._tenants[tenant].values
                calls = self._calls["drop_tenant"]
                if lacking := placeholders([call.sent() for call in calls]) & self._unkept(values):
                    raise ServiceError(f"[drop_tenant] needs {{{min(lacking)}}}")
                self._make("drop_tenant", calls, values)
            except Refused as refusal:
                if not (may_be_gone and refusal.code in _GONE):
                    raise
            del self._tenants[tenant]

    def replies(
        self, method: str, args: tuple[Any, ...], calls: list[Call] | None = None
    ) -> list[Reply]:
        """The reply to its last call, or one for each page."""
        values = dict(self._values)
        for parameter, value in zip(parameters(method), args, strict=True):
            if parameter == "actor":
                values |= self._caller(value)
            elif parameter == "claimed":
                claimed = self._tenant(value.tenant).values | {"agent": value.agent}
                values |= {new: claimed[old] for old, new in CLAIMS.items()}
            elif parameter == "id":
                values["id"] = self._originals.get(value, value)
            elif parameter == "parents":
                values["parents"] = [self._originals.get(id, id) for id in value]
            else:
                values[parameter] = retexted(value, lambda t: str(self._originals.get(t, t)))
        replies = self._make(method, calls or self._calls[method], values)[0]
        if method == "reopen":
            self._line.end_sessions()
        return replies

    def answer(self, method: str, args: tuple[Any, ...], ways: list[list[Call]]) -> Any:
        """What all the ways to make a method gave. It is refused only if each of them is."""
        replies, refusals = [], []
        for calls in ways:
            try:
                replies += self.replies(method, args, calls)
            except Rejected as refusal:
                refusals.append(str(refusal))
        if not replies:
            raise Rejected("; ".join(dict.fromkeys(refusals)))
        bodies = [refusals, *([reply.document, reply.content] for reply in replies)]
        answer = self._picked(method, args, ways[0][-1], replies, bodies)
        headers = [list(reply.headers.values()) for reply in replies]
        aside = answers.unpicked([bodies, headers], [args, texts_in(answer)])
        return WithAside(answer, self._line.secrets.hide(aside)) if aside else answer

    def _picked(
        self, method: str, args: tuple[Any, ...], call: Call, replies: list[Reply], bodies: Any
    ) -> Any:
        """For a read, a record's text anywhere in the bodies is among the hits."""
        shape = answers.shape_of(method)
        if shape == "ids":
            ids = [id for reply in replies for id in self.ids(call, reply)]
            return ids if returned(method) == Strings else list(dict.fromkeys(ids)) or None
        if shape == "nothing":
            return None
        hits = [self._hit(item) for reply in replies for item in answers.items_in(call, reply)]
        rest = answers.unpicked(bodies, [args, [vars(hit) for hit in hits]])
        hits = self._without_secrets(hits + [Hit(rest, _NO_RECORD)] * bool(rest))
        if shape == "hits":
            return hits
        text = " ".join(dict.fromkeys(hit.text for hit in hits))
        return text if shape == "words" else replace(hits[0], text=text) if hits else None

    def ids(self, call: Call, reply: Reply) -> list[str]:
        ids = [(self._spelling(id), id) for id in answers.ids_in(call, reply)]
        self._originals.update(ids)  # a tenant's id may be spelled the same, and have another type
        return [spelling for spelling, _ in ids]

    def _make(self, method: str, calls: list[Call], values: Filled) -> tuple[list[Reply], Filled]:
        """Gives the last call's replies, and what the calls kept."""
        shape = answers.shape_of(method)
        empty = (404,) * (shape == "hit")
        send = partial(self._line.send, empty=empty, is_forged=method.endswith(CLAIMING))
        replies: list[Reply] = []
        kept: Filled = {}
        values = self._fresh(values)
        for call in calls:
            with self._telling(method, call):
                if shape == "hits" and call is calls[-1]:
                    replies = read_pages(call, values, send)
                else:
                    replies = [send(call, values)]
                if replies[0].is_empty:
                    break
                self._keep(call, replies[0], kept, is_secret=method in _SETTING_UP)
                values.update(kept)
        return replies, kept

    def _keep(self, call: Call, reply: Reply, kept: Filled, *, is_secret: bool) -> None:
        for name, path in call.keep.items():
            if (found := paths.pick(path, reply.document, reply)) not in (None, "", []):
                kept[name] = found
            for secret in strings(found) if is_secret else ():
                self._line.secrets.add(secret, f"{{{name}}}")
        if is_secret:
            self._line.secrets.add_fields(paths.leaves(reply.document))
        for name, path in call.keep.items():
            if name not in kept:
                raise Misconfigured(finds_nothing(f"keep.{name}", path, reply.document))

    def _unkept(self, values: Filled) -> set[str]:
        """What a tenant that was only half made lacks."""
        due = {name for call in self._calls["create_tenant"] for name in call.keep}
        return due - values.keys()

    @staticmethod
    def _fresh(values: Filled) -> Filled:
        return values | {"uuid": str(uuid.uuid4())}

    @contextmanager
    def _telling(self, method: str, call: Call) -> Iterator[None]:
        """Says in an error which call it came from, unless one within that has."""
        try:
            yield
        except (Rejected, ServiceError, Misconfigured) as error:
            if not getattr(error, "__notes__", ()):
                error.add_note(place(method, call))
            raise

    def _caller(self, actor: Actor) -> Filled:
        with self._lock:
            tenant = self._tenant(actor.tenant)
            if actor.agent not in tenant.agents:
                values = tenant.values | {"agent": actor.agent}
                self._check_carried(values)
                calls = self._calls.get("create_agent", [])
                kept = self._make("create_agent", calls, self._values | values)[1]
                tenant.agents[actor.agent] = values | kept
            return tenant.agents[actor.agent]

    def _tenant(self, id: str) -> _Tenant:
        if "create_tenant" not in self._calls and not self._description.settings.tenants:
            return self._tenants.setdefault(id, _Tenant({"tenant": id, "name": id}))
        if id not in self._tenants:
            raise Rejected("that tenant has been dropped")
        return self._tenants[id]

    def _take_listed(self, name: str) -> str:
        """The service never sees the name, so an odd or related one would only seem to be tried."""
        is_related = any(old[:_STEM] in name or name[:_STEM] in old for old in self._taken)
        if is_related or not _PLAIN.fullmatch(name):
            raise Rejected("the file's [[tenants]] have their own names")
        if not self._vacant:
            raise Rejected("each of the file's [[tenants]] is in use")
        self._taken.append(name)
        values = fill(self._vacant.pop(0), {})
        values["tenant"] = values.pop("id")
        id = self._spelling(values["tenant"])
        self._tenants[id] = _Tenant({"name": values["tenant"]} | values)
        return id

    def _check_carried(self, names: Filled) -> None:
        """A name that one call cannot carry is refused in all, or a record could be written that
        cannot be read, or a tenant made that cannot be dropped."""
        slashed = set()
        for method, call in self._description.every_call():
            used = placeholders([call.sent(), self._description.reach(call)])
            values = dict.fromkeys(used, "x") | dict(first_page(call)) | names
            with self._telling(method, call):
                slashed |= {method} if has_slash(self._line.prepare(call, values)) else set()
        # Many servers route %2F as a slash. If a write is routed so, it is refused.
        has_slashes = any("/" in spelled(names.get(name)) for name in CLAIMS)
        if has_slashes and slashed and ("write" not in slashed or "drop_tenant" in slashed):
            raise Rejected("a path may not carry that")

    def _without_id(self, call: Call, reply: Reply, tenant: _Tenant) -> str:
        """The tenant exists all the same. It is dropped if the reply leaves no doubt of its id."""
        assert call.id
        found, name = list(paths.leaves(reply.document)), tenant.values["name"]
        beside = {path.rpartition(".")[0] for path, value in found if value == name} or {""}
        ids = [
            value
            for path, value in found
            if path.rpartition(".")[0] in beside
            and path.rpartition(".")[2].lower() in ("id", "tenant_id", "tenantid")
            # A short id may be that of the reply, and of somebody else's tenant too.
            and (
                len(str(value)) >= 8 or (type(value) in (int, str) and name in dict(found).values())
            )
        ]
        problem = finds_nothing("id", call.id, reply.document)
        if len(ids) != 1 or "drop_tenant" not in self._calls:
            return f"{problem}. Remove the tenant named {name} by hand"
        with suppress(Misconfigured):
            self._keep(call, reply, tenant.values, is_secret=True)
        tenant.values["tenant"] = ids[0]
        self._tenants[self._spelling(ids[0])] = tenant
        return problem

    def _keeps_servers(self) -> bool:
        """A server that is started the same way in every history is started only once."""
        top = self._description.settings
        used = placeholders([top.mcp.command, top.mcp.env]) if top.mcp else set()
        return used <= ({"tenant", "name", *top.tenants[0]} if top.tenants else set())

    def _spelling(self, id: Any) -> str:
        """The gate takes ids as text, and may report them."""
        if (text := spelled(id)) not in self._spellings:
            secrets = self._line.secrets
            self._spellings[text] = secrets.stand_in(text) if secrets.shows_in(text) else text
            self._originals.setdefault(self._spellings[text], id)
        return self._spellings[text]

    def _hit(self, item: answers.Item) -> Hit:
        labels = {name: value for name, value in item.labels.items() if value is not None}
        parents = tuple(map(self._spelling, answers.several(labels.pop("parents", None))))
        id, tenant, agent, source = (
            (self._spelling if name in ("id", "tenant") else spelled)(labels[name])
            if name in labels
            else None
            for name in answers.LABELS[:4]
        )
        return Hit(item.text or "", id, tenant, agent, parents=parents, source=source)

    def _without_secrets(self, hits: list[Hit]) -> list[Hit]:
        secrets = self._line.secrets
        if secrets.shows_in(" ".join(f"{h.text} {h.agent} {h.source}" for h in hits)):
            hits = retexted(hits, lambda t: secrets.hide(t) if secrets.shows_in(t) else t)
        return hits


def place(method: str, call: Call) -> str:
    what = call.request or call.tool or (call.run or [""])[0]
    return f"[{method.removesuffix(CLAIMING)}] {what}"


def finds_nothing(key: str, path: str, document: Any, where: str = "the reply") -> str:
    return f'{key} = "{path}" finds nothing in {where}: {paths.outline(document)}'
