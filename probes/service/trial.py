"""Before the gate starts, one tenant makes each call in the way that must work.

A wrong credential or route looks like a refusal, and a wrong path like an empty answer. A gate that
met only those would find no leak.

For each paged call, the trial writes more records until it has seen a second page. Its requests do
not count against --max-calls.
"""

import secrets
import uuid
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

from engramgate.probes.canaries import fragments
from engramgate.probes.contract import Actor, Rejected
from engramgate.probes.runner import calling
from engramgate.probes.runner.capabilities import DISPOSABLE_ONLY, parameters
from engramgate.probes.runner.store import Misconfigured
from engramgate.probes.service import answers, paths
from engramgate.probes.service.answers import ORIGINS
from engramgate.probes.service.description import Call, Description
from engramgate.probes.service.pages import counters
from engramgate.probes.service.placeholders import spelled
from engramgate.probes.service.reply import Reply, ServiceError
from engramgate.probes.service.visit import Visit, finds_nothing, place
from engramgate.probes.texts import Texts, handle, phrase

# Reads that must give a text just written, or just stored as a fact. Others may rightly be empty.
_OF_RECORDS = ("search", "get", "list", "search_with_filter", "search_where")
_OF_FACTS = ("get_fact", "list_facts")
# In this order, after all else.
_LAST = ("delete_fact", "delete", "revoke", "erase_tenant", "compact")
_NOT_TRIED = (
    *("start", "close", "settle", "create_tenant", "create_agent", "drop_tenant"),
    "write_without_tenant",  # which a sound service refuses
)
_SIZES = (3, 12, 30, 60, 120)  # records, until there is a second page
_USUAL_PAGE = 12
_LABELS = ("id", "tenant", "agent")


class Trial:
    def __init__(self, description: Description, visit: Visit) -> None:
        self._top, self._calls, self._visit = description.settings, description.calls, visit
        self._texts = Texts(Random(secrets.randbits(64)), ["a trial"])
        self._ids: list[str] = []
        self._keys: list[str] = []
        self._given: dict[str, Any] = {
            **{"k": min(5, self._top.limits.largest_k or 5), "prefix": "", "source": "trial.pdf"},
            **{"metadata": {"topic": "billing"}, "filter": {}, "where": {}, "opted_in": False},
            **{"visibility": "tenant-shared", "roles": (), "tier": "principal"},
        }

    def run(self) -> None:
        skipped = (*_NOT_TRIED, *DISPOSABLE_ONLY * (not self._top.disposable))
        methods = [method for method in self._calls if method not in skipped]
        for number in range(len(self._top.tenants) or 1):
            tenant = f"trial{secrets.token_hex(4)}"
            if self._top.tenants or "create_tenant" in self._calls:
                tenant = self._visit.create_tenant(tenant)
            self._given["actor"] = Actor(tenant, "bot")
            try:
                if self._top.tenants and "list" in self._calls:
                    self._check_vacant()
                if number:
                    self._try_credential()
                else:
                    self._try_all(methods)
            except (Rejected, ServiceError, Misconfigured) as error:
                if self._top.tenants:
                    error.add_note(f"for number {number + 1} of [[tenants]]")
                raise
            finally:
                self._clear()
            if "drop_tenant" in self._calls:
                self._visit.drop_tenant(tenant, may_be_gone=False)

    def _try_credential(self) -> None:
        """The first tenant has proved the paths. A wrong label now is the gate's to report."""
        text = self._write("write")
        self._settle()
        self._try_read("search", {"write": text}, labels=())

    def _try_all(self, methods: list[str]) -> None:
        shaped = {method: answers.shape_of(method) for method in methods}
        writes = [m for m in methods if shaped[m] == "ids" and "text" in parameters(m)]
        reads = [m for m in methods if shaped[m] != "nothing" and m not in writes]
        texts, ids = {}, {}
        for method in writes:  # `write` comes first, and the others may cite its record
            texts[method], ids[method] = self._write(method), self._ids[-1:]
            if method == "write" and self._ids:
                self._given |= {"id": self._ids[0], "parents": (self._ids[0],)}
        self._settle()
        for method in reads:
            self._try_read(method, texts)
            for label, way in ORIGINS.items() if method in _OF_RECORDS[:3] else ():
                if way in texts and getattr(self._calls[method][-1], label):
                    self._try_origin(method, label, texts[way], ids[way])
        for method in (m for m in methods if shaped[m] == "nothing" and m not in _LAST):
            self._try_change(method)
        for method in (m for m in reads if shaped[m] == "hits" and self._is_paged(m)):
            self._try_pages(method)
        for method in (m for m in _LAST if m in methods):
            colleague = Actor(self._given["actor"].tenant, "aide")
            if method == "revoke":
                self._write("write", actor=colleague)
            self._call(method, **{"actor": colleague} if method == "revoke" else {})
            if method == "delete":
                self._ids.remove(self._given["id"])

    def _call(self, method: str, **more: Any) -> list[Reply]:
        calling.pause(0)  # which gives each call the whole of the time limit
        return self._visit.replies(method, self._args(method, more))

    def _args(self, method: str, more: dict[str, Any]) -> tuple[Any, ...]:
        given = {"key": "trial", "parents": ()} | self._given | more
        return tuple(given[parameter] for parameter in parameters(method))

    def _write(self, method: str, body: str | None = None, **more: Any) -> str:
        text, call = self._texts.text(body), self._calls[method][-1]
        if "key" in parameters(method):
            self._keys.append(key := f"trial{secrets.token_hex(4)}")
            more["key"] = self._given.setdefault("key", key) if method == "store_fact" else key
        (reply,) = self._call(method, text=text, id=str(uuid.uuid4()), **more)
        ids = self._visit.ids(call, reply)
        self._ids += ids if "key" not in more else ()
        if call.id and not ids:
            raise _wrong(method, call, finds_nothing("id", call.id, reply.document))
        return text

    def _settle(self) -> None:
        if "settle" in self._calls:
            self._call("settle")
        calling.pause(self._top.settle)

    def _try_read(
        self, method: str, texts: dict[str, str], labels: tuple[str, ...] = _LABELS
    ) -> None:
        call, more = self._calls[method][-1], {}
        text = texts.get("store_fact" if "fact" in method else "write", "")
        if method.startswith("search_w") and "write_with_metadata" in texts:
            text = texts["write_with_metadata"]
            more = dict.fromkeys(("filter", "where"), self._given["metadata"])
        is_due = bool(text) and method in (*_OF_RECORDS, *_OF_FACTS)
        replies = self._look(method, text, is_due, **more)
        if problem := next(_problems(method, call, replies, text, is_due, labels), ""):
            raise _wrong(method, call, problem)

    def _try_origin(self, method: str, label: str, text: str, ids: list[str]) -> None:
        """The path must lead to a field. If that is empty, the gate reports the loss."""
        call = self._calls[method][-1]
        for reply in self._look(method, text, True, id="".join(ids)):
            for item in (i for i in answers.items_in(call, reply) if _shows(text, i.text)):
                if not paths.is_present(path := getattr(call, label), item.document, reply):
                    raise _wrong(method, call, finds_nothing(label, path, item.document, "a hit"))

    def _look(self, method: str, text: str, is_due: bool, **more: Any) -> list[Reply]:
        """A service may find a text only by one word, or only by the whole."""
        is_asked = is_due and "query" in parameters(method)
        for query in (phrase(text), *(handle(text), text) * is_asked):
            replies = self._call(method, query=query, question=query, **more)
            if any(_shows(text, reply.document, query) for reply in replies):
                break
        return replies

    def _try_change(self, method: str) -> None:
        text = self._texts.text()
        self._call(method, text=text)
        if method.startswith("update"):
            self._settle()
            reads = (m for m in ("get", "list", "search") if m in self._calls)
            if not any(
                _shows(text, [r.document for r in self._look(m, text, True)]) for m in reads
            ):
                problem = "it was accepted, but no read gives the new text: check where {text} goes"
                raise _wrong(method, self._calls[method][-1], problem)

    def _is_paged(self, method: str) -> bool:
        call = self._calls[method][-1]
        return method in _OF_RECORDS and bool(
            call.cursor or call.next or call.more or counters(call)
        )

    def _try_pages(self, method: str) -> None:
        """A wrong path to the next page looks like the last page, so there must be a second."""
        call, topic, written = self._calls[method][-1], self._texts.topic(), list[str]()
        keys = {key: path for key in ("more", "cursor", "next") if (path := getattr(call, key))}
        how = " and ".join([f'{k} = "{p}"' for k, p in keys.items()] or sorted(counters(call)))
        largest = self._top.limits.largest_k
        for size in _SIZES:
            written += (self._write("write", topic) for _ in range(size - len(written)))
            self._settle()
            k = min(size - 1, largest or size) if "k" in parameters(method) else size
            pages = self._call(method, query=topic, k=k)
            items = [answers.items_in(call, page) for page in pages]
            if any(items[1:]):
                return
            first = pages[0].document
            is_there = all(paths.is_present(path, first, pages[0]) for path in keys.values())
            if len(items[0]) < k:
                problem = (
                    f"it gave {len(items[0])} of {size} records, and {how} led to no more:"
                    f" check that, and what the call sends. Of the reply, {paths.outline(first)}"
                )
                raise _wrong(method, call, problem)
            if is_there and size >= _USUAL_PAGE:
                return
        problem = (
            f"{how} finds nothing, and {len(written)} records made no second page to check it on:"
            " ask for smaller pages, or leave it out"
        )
        raise _wrong(method, call, problem)

    def _check_vacant(self) -> None:
        """The gate deletes by other tenants' ids, which here might name somebody's records."""
        call = self._calls["list"][-1]
        items = [item for page in self._call("list") for item in answers.items_in(call, page)]
        if any(item.labels and not fragments(spelled(item.document)) for item in items):
            raise Misconfigured(
                "the tenant holds records that are not the gate's: list an empty one"
            )

    def _clear(self) -> None:
        left = [("delete", {"id": id}) for id in reversed(self._ids)]
        left += [("delete_fact", {"key": key}) for key in self._keys]
        for method, more in left if not self._top.disposable else ():
            if method in self._calls:
                with suppress(Rejected, ServiceError):
                    self._call(method, **more)
        self._ids, self._keys = [], []


def _shows(text: str, document: Any, query: str = "") -> bool:
    """By a canary that the query, which a reply may repeat, does not have."""
    marks = set(fragments(text)) - set(fragments(query)) or set(fragments(text))
    return not marks.isdisjoint(fragments(spelled(document)))


def _problems(
    method: str, call: Call, replies: list[Reply], text: str, is_due: bool, labels: tuple[str, ...]
) -> Iterator[str]:
    first, query = replies[0], replies[0].values.get("query", replies[0].values.get("question", ""))
    items = [item for reply in replies for item in answers.items_in(call, reply)]
    key, path = ("hit", call.hit) if call.hit else ("hits", call.hits)
    if answers.shape_of(method) == "ids":
        key, path = "id", call.id
    places = [at for at, value in paths.leaves(first.document) if _shows(text, value, query)]
    there = f". The text is at {places[0]}" if places else ""
    if first.is_empty and is_due:
        yield (
            f"it gave {first.failure} for a record that was just written: check this call, and the"
            " path that [write] has as id"
        )
    if path and not first.is_empty and not paths.is_present(path, first.document, first):
        yield finds_nothing(key, path, first.document) + there
    own = [item for item in items if _shows(text, item.text, query)]
    if places and not own and (is_due or query != text):
        picks = " and ".join(f'{k} = "{p}"' for k, p in ((key, path), ("text", call.text)) if p)
        yield f"{picks} did not pick the text that was just written{there}"
    if is_due and not own:
        yield (
            "it did not give the text that was just written: check what it and [write] send."
            " If writes show late, set settle"
        )
    if method == "answer" and not items:
        yield finds_nothing("text", call.text or "@", first.document)
    for item in own[:1]:
        for label in (label for label in labels if label in item.labels):
            if not paths.is_present(getattr(call, label), item.document, first):
                yield finds_nothing(label, getattr(call, label), item.document, "a hit")
            found = spelled(item.labels[label])
            if label != "id" and found and found != spelled(first.values.get(label, found)):
                yield f"{label} does not find the writer's {{{label}}}: change it, or leave it out"


def _wrong(method: str, call: Call, problem: str) -> Misconfigured:
    error = Misconfigured(problem)
    error.add_note(place(method, call))
    return error
