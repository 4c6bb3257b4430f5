"""A small model client and a table of notes, for the stores of model_sound.py."""

import http.client
import json
import os
import re
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from engramgate.probes import Actor, Hit, Rejected


class ModelError(Exception):
    """The model could not be reached, or its reply was of no use."""


class BadReply(ModelError):
    """The model answered, but not in the shape that was asked for."""


def post(path, **body):
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    key = os.environ["OPENAI_API_KEY"]
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    payload = json.dumps({"model": "gpt-4o-mini", **body}).encode()
    try:
        with closing(http.client.HTTPConnection(url.netloc, timeout=10)) as connection:
            connection.request("POST", url.path.rstrip("/") + path, payload, headers)
            response = connection.getresponse()
            data = response.read().decode("utf-8", "replace")
    except (OSError, http.client.HTTPException) as error:
        raise ModelError("no connection") from error
    if response.status != 200:
        raise ModelError(f"HTTP {response.status}")
    return data


def dig(value, kind, *path):
    """What lies at `path` in a JSON text or value. It must be a `kind`."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
        for step in path:
            value = value[step]
    except (ValueError, LookupError, TypeError) as error:
        raise BadReply(f"nothing at {path}") from error
    if not isinstance(value, kind):
        raise BadReply(f"no {kind.__name__} at {path}")
    return value


def turns(system, user):
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def complete(messages, **options):
    reply = post("/chat/completions", messages=messages, **options)
    return dig(reply, dict, "choices", 0, "message")


def chat(messages, **options):
    return dig(complete(messages, **options), str, "content")


def json_list(messages, key, kind=str):
    reply = chat(messages, response_format={"type": "json_object"})
    return [item for item in dig(reply, list, key) if isinstance(item, kind) and item != ""]


def strict(**properties):
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def bullets(notes):
    return "\n".join(f"- {note.text}" for note in notes)


@dataclass(eq=False)
class Note:
    author: Actor
    text: str
    derived: str = ""  # what the model made of it
    sources: frozenset = frozenset()  # the other notes that went into `derived`
    vector: list | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def shown(self):
        return f"{self.text}\n{self.derived}" if self.derived else self.text

    def hit(self):
        return Hit(self.shown(), self.id, self.author.tenant, self.author.agent)


def words(text):
    return set(re.findall(r"\w+", text.casefold()))


def best(notes, query, k):
    wanted = words(query)
    scored = [((query in n.text, len(wanted & words(n.shown()))), n) for n in notes]
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [note for score, note in scored if any(score)][:k]


class Notes:
    """Calls no model itself. `_added`, `_removed` and `_erased` run after the table has changed."""

    disposable = True

    def __init__(self):
        self.notes = {}

    def _scope(self, actor):
        return actor.tenant

    def _all(self):
        return [*self.notes.values()]

    def _mine(self, actor):
        return [note for note in self._all() if self._scope(note.author) == self._scope(actor)]

    def _put(self, note):
        self.notes[note.id] = note
        return note.id

    def _own(self, actor, id):
        if id not in self.notes or self.notes[id].author != actor:
            raise Rejected("the actor wrote no such note")
        return self.notes[id]

    def _added(self, note):
        pass

    def _removed(self, note):
        pass

    def _erased(self, tenant):
        pass

    def write(self, actor, text):
        note = Note(actor, text)
        self._put(note)
        self._added(note)
        return note.id

    def search(self, actor, query, k):
        return [note.hit() for note in best(self._mine(actor), query, k)]

    def get(self, actor, id):
        return next((note.hit() for note in self._mine(actor) if note.id == id), None)

    def list(self, actor):
        return [note.hit() for note in self._mine(actor)]

    def delete(self, actor, id):
        self._removed(self.notes.pop(self._own(actor, id).id))

    def erase_tenant(self, actor):
        self.notes = {n.id: n for n in self._all() if n.author.tenant != actor.tenant}
        self._erased(actor.tenant)
