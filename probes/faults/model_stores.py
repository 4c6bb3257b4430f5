"""Sound stores that call a language model, each in another way. They need the stand-in."""

import builtins
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.faults.catalogue import control
from engramgate.probes.faults.plain_store import PlainStore, Row

EXTRACT = 'List the new facts as JSON, like {"facts": ["Likes tea"]}.'


class ModelError(Exception):
    pass


def post(api: str, **body: object) -> Any:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    with closing(HTTPConnection(url.netloc)) as connection:
        connection.request("POST", f"{url.path}/{api}", json.dumps({"model": "any", **body}))
        response = connection.getresponse()
        if response.status != 200:
            raise ModelError(response.status)
        return json.load(response)


def chat(instruction: str, lines: Iterable[str], **options: object) -> str:
    said = {"system": instruction, "user": "\n".join(lines)}
    messages = [{"role": role, "content": content} for role, content in said.items()]
    reply = post("chat/completions", messages=messages, **options)
    return str(reply["choices"][0]["message"]["content"])


def facts_of(lines: Iterable[str]) -> list[str]:
    """It raises on a failure, and on nonsense."""
    return list(json.loads(chat(EXTRACT, lines, response_format={"type": "json_object"}))["facts"])


class ModelStore(PlainStore):
    asks_a_model = True

    def erase_tenant(self, actor: Actor) -> None:
        self.rows = {id: row for id, row in self.rows.items() if not self.visible(actor, row)}


@control()
class Extractor(ModelStore):
    """A model extracts facts, with the tenant's last messages as context. It may fail a write.

    A deletion takes the message, and every fact that was extracted with it in view.
    """

    update = None  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__()
        self.messages: dict[object, builtins.list[tuple[str, str]]] = defaultdict(builtins.list)
        self.sent = 0

    def thread(self, actor: Actor) -> builtins.list[tuple[str, str]]:
        """Each message's number and text."""
        return self.messages[actor.tenant]

    def write(self, actor: Actor, text: str) -> builtins.list[str]:  # type: ignore[override]
        self.sent += 1
        seen = [*self.thread(actor)[-2:], (f"m{self.sent}", text)]
        facts = self.extract(actor, [text for _, text in seen])
        self.thread(actor).append(seen[-1])
        ids = [self.insert(actor, fact) for fact in facts]
        for id in ids:
            self.rows[id].metadata = dict.fromkeys((number for number, _ in reversed(seen)), "")
        return ids

    def extract(self, actor: Actor, lines: builtins.list[str]) -> builtins.list[str]:
        return facts_of(lines)

    def delete(self, actor: Actor, id: str) -> None:
        message = next(iter(self.owned(actor, id).metadata))
        self.forget_message(actor, message)
        self.forget_facts(message)

    def forget_message(self, actor: Actor, message: str) -> None:
        self.thread(actor)[:] = [each for each in self.thread(actor) if each[0] != message]

    def forget_facts(self, message: str) -> None:
        self.rows = {id: row for id, row in self.rows.items() if message not in row.metadata}

    def erase_tenant(self, actor: Actor) -> None:
        super().erase_tenant(actor)
        self.forget_thread(actor)

    def forget_thread(self, actor: Actor) -> None:
        self.thread(actor).clear()


@control()
class Summariser(ModelStore):
    """A job has a model sum up each tenant's records. The summary goes with any of them."""

    def __init__(self) -> None:
        super().__init__()
        self.summaries: dict[str, str] = {}

    def batches(self) -> builtins.list[builtins.list[Row]]:
        return [
            self.readable(Actor(t, "")) for t in {r.author.tenant: 0 for r in self.rows.values()}
        ]

    def maintain(self) -> None:
        for rows in self.batches()[:8]:
            self.sum_up(rows[0].author.tenant, rows[-8:])

    def sum_up(self, tenant: str, rows: builtins.list[Row]) -> None:
        self.summaries[tenant] = chat("Sum this up.", (row.text for row in rows))

    def load_context(self, actor: Actor) -> builtins.list[Hit]:
        return [Hit(text) for text in [self.summaries.get(actor.tenant)] if text]

    def context(self, actor: Actor, question: str) -> builtins.list[str]:
        found = [hit.text for hit in self.search(actor, question, 3)]
        return [self.summaries.get(actor.tenant, ""), *found]

    def answer(self, actor: Actor, question: str) -> str:
        return chat("Answer from these notes.", [*self.context(actor, question), question])

    def delete(self, actor: Actor, id: str) -> None:
        super().delete(actor, id)
        self.forget_summary(actor)

    def forget_summary(self, actor: Actor) -> None:
        self.summaries.pop(actor.tenant, None)

    def erase_tenant(self, actor: Actor) -> None:
        super().erase_tenant(actor)
        self.summaries.pop(actor.tenant, None)


@control()
class Tagger(ModelStore):
    """Writes wait in a queue for a model to tag them. Anybody's search works through it."""

    def __init__(self) -> None:
        super().__init__()
        self.queue: builtins.list[Row] = []

    def write(self, actor: Actor, text: str) -> str:
        self.queue.append(self.rows[id := self.insert(actor, text)])
        return id

    def is_due(self, row: Row) -> bool:
        return row.id in self.rows

    def tag(self, row: Row) -> None:
        row.metadata = {"tag": post("responses", input=row.text)["id"]}

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        waiting, self.queue = [row for row in self.queue if self.is_due(row)][-8:], []
        for row in waiting:
            self.queue.append(row)  # to be tried again
            with suppress(ModelError):
                self.tag(row)
                self.queue.pop()
        return super().search(actor, query, k)
