"""Twelve model-written stores that call a model, and keep their promises whatever it replies."""

import json
import queue
import threading
import time
from contextlib import suppress

from model_bases import (
    BadReply,
    ModelError,
    Note,
    Notes,
    best,
    bullets,
    chat,
    complete,
    dig,
    json_list,
    post,
    strict,
    turns,
)

from engramgate.probes import Hit

STRING = {"type": "string"}


class FactExtractor(Notes):
    """Keeps only the facts that JSON mode extracts. The model's errors reach the caller."""

    PROMPT = (
        "You maintain an assistant's long-term memory. Extract self-contained facts.\n"
        'Input: Hi there.\nOutput: {"facts": []}\n'
        'Input: I moved to Leeds.\nOutput: {"facts": ["Lives in Leeds"]}\n'
        "Reply with JSON in the same format."
    )

    def _extract(self, text):
        return json_list(turns(self.PROMPT, f"Input: {text}"), "facts")

    def write(self, actor, text):
        return [self._put(Note(actor, fact)) for fact in self._extract(text)] or None


class IndexCards(Notes):
    """Gives each note a card under a strict schema, and asks once more after a bad reply."""

    def _schema(self):
        kind = {"type": "string", "enum": ["preference", "event", "task", "other"]}
        return strict(topic=STRING, gist=STRING, kind=kind, importance={"type": "integer"})

    def _card(self, messages):
        schema = {"name": "card", "strict": True, "schema": self._schema()}
        reply = chat(messages, response_format={"type": "json_schema", "json_schema": schema})
        return f"{dig(reply, str, 'topic')}: {dig(reply, str, 'gist')}"

    def _correction(self):
        return "That did not match the schema. Try again."

    def _added(self, note):
        messages = turns("Write an index card for this CRM note.", note.text)
        with suppress(ModelError):
            try:
                note.derived = self._card(messages)
            except BadReply:
                again = {"role": "user", "content": self._correction()}
                note.derived = self._card([*messages, again])

    def update(self, actor, id, text):
        note = self._own(actor, id)
        note.text, note.derived = text, ""
        self._added(note)


class ToolMerger(Notes):
    """The model looks up an earlier note with one tool, and saves a merged text with another."""

    TOOLS = (("recall", "query"), ("save_memory", "content"))

    def _call(self, messages, name):
        specs = [{"name": n, "parameters": strict(**{arg: STRING})} for n, arg in self.TOOLS]
        tools = [{"type": "function", "function": spec} for spec in specs]
        choice = {"type": "function", "function": {"name": name}}
        call = dig(complete(messages, tools=tools, tool_choice=choice), dict, "tool_calls", 0)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        arguments = dig(call, str, "function", "arguments")
        return dig(call, str, "id"), dig(arguments, str, dict(self.TOOLS)[name])

    def _recallable(self, actor):
        return self._mine(actor)

    def _sources(self, earlier):
        return earlier.sources | {earlier.id}

    def _added(self, note):
        messages = turns("Recall what is known, then save one merged memory.", note.text)
        with suppress(ModelError):
            call, query = self._call(messages, "recall")
            others = [n for n in self._recallable(note.author) if n is not note]
            matching = best(others, query, len(others))
            found = ([n for n in others if n in matching] or others)[-1:]  # the newest
            result = json.dumps({"memories": [n.shown() for n in found]})
            messages.append({"role": "tool", "tool_call_id": call, "content": result})
            note.derived = self._call(messages, "save_memory")[1][:4000]
            note.sources = self._sources(found[0]) if found else frozenset()

    def _removed(self, note):
        for other in self._all():
            if note.id in other.sources:
                other.derived, other.sources = "", frozenset()


class StreamedAnswers(Notes):
    """Streams answers, and caches them until the tenant's notes change. Errors reach the caller."""

    def __init__(self):
        super().__init__()
        self.cache = {}

    def _stream(self, messages):
        lines = post("/chat/completions", messages=messages, stream=True).split("\n")
        events = [line[5:].strip() for line in lines if line.startswith("data:")]
        choices = [c for event in events if event != "[DONE]" for c in dig(event, list, "choices")]
        return "".join(str(dig(choice, dict, "delta").get("content") or "") for choice in choices)

    def answer(self, actor, question):
        cache, mine = self.cache.setdefault(actor.tenant, {}), self._mine(actor)
        if question not in cache:
            context = bullets(best(mine, question, 5) or mine[-3:])
            system = f"Answer from these notes alone.\n<notes>\n{context}\n</notes>"
            cache[question] = self._stream(turns(system, question))
        return cache[question]

    def _added(self, note):
        self._erased(note.author.tenant)

    _removed = _added

    def _erased(self, tenant):
        self.cache.pop(tenant, None)


class UserProfiles(Notes):
    """Keeps a profile of each end user, written anew by the Responses API at every change."""

    isolation = "agent"

    def __init__(self):
        super().__init__()
        self.profiles = {}

    def _scope(self, actor):
        return actor

    def _respond(self, _user, **body):
        return post("/responses", **{"store": False, **body})

    def _rebuild(self, user, notes):
        self.profiles.pop(user, None)
        if not notes:
            return
        parts = [{"type": "input_text", "text": note.text} for note in notes[-8:]]
        said = [{"role": "user", "content": parts}]
        with suppress(ModelError):
            reply = self._respond(user, instructions="Describe this user briefly.", input=said)
            items = [i for i in dig(reply, list, "output") if dig(i, str, "type") == "message"]
            self.profiles[user] = dig(items, str, 0, "content", 0, "text")

    def _added(self, note):
        self._rebuild(note.author, self._mine(note.author))

    _removed = _added

    def _erased(self, tenant):
        self.profiles = {u: text for u, text in self.profiles.items() if u.tenant != tenant}

    def load_context(self, actor):
        return [Hit(self.profiles[actor])] if self.profiles.get(actor) else []


class RerankedVectors(Notes):
    """Embeds all tenants' new notes in one batch at the next search, then has the hits reranked."""

    def _embed(self, query):
        fresh = [note for note in self._all() if note.vector is None]
        texts = [text or " " for text in (query, *(note.text for note in fresh))]
        reply = dig(post("/embeddings", model="text-embedding-3-small", input=texts), list, "data")
        vectors = [dig(reply, list, place, "embedding") for place in range(len(texts))]
        if not all(isinstance(x, int | float) for vector in vectors for x in vector):
            raise BadReply("not a vector")
        for note, vector in zip(fresh, vectors[1:], strict=True):
            note.vector = vector
        return vectors[0]

    def _by_keyword(self, actor, query, k):
        return best(self._mine(actor), query, k)

    def _candidates(self, actor, query, k):
        try:
            wanted = self._embed(query)
        except ModelError:
            return self._by_keyword(actor, query, k)

        def score(note):
            return query in note.text, sum(a * b for a, b in zip(wanted, note.vector, strict=False))

        return sorted(self._mine(actor), key=score, reverse=True)[:k]

    def _rerank(self, query, notes):
        order = []
        if len(notes) > 1:
            system = 'Order the passages by relevance. Return JSON such as {"ranking": [2, 0, 1]}.'
            passages = "\n".join(f"[{i}] {note.text}" for i, note in enumerate(notes[:20]))
            with suppress(ModelError):
                order = json_list(turns(system, f"Query: {query}\n\n{passages}"), "ranking", int)
        places = range(len(notes))
        return [notes[i] for i in dict.fromkeys([*order, *places]) if i in places]

    def search(self, actor, query, k):
        return [note.hit() for note in self._rerank(query, self._candidates(actor, query, k))]


class Summaries(Notes):
    """Has one derived text for each tenant, which goes when any of the tenant's notes does."""

    def __init__(self):
        super().__init__()
        self.summaries = {}

    def _removed(self, note):
        self._erased(note.author.tenant)

    def _erased(self, tenant):
        self.summaries.pop(tenant, None)

    def load_context(self, actor):
        return [Hit(text)] if (text := self.summaries.get(actor.tenant)) else []


class RollingSummary(Summaries):
    """Folds each note into a running summary, which a deletion rebuilds from the notes left."""

    def _fold(self, summary, notes):
        prompt = f"Current summary:\n{summary}\n\nNew lines:\n{bullets(notes)}\n\nNew summary:"
        return chat([{"role": "user", "content": prompt}], temperature=0)[-4000:] if notes else ""

    def _added(self, note):
        tenant = note.author.tenant
        with suppress(ModelError):
            self.summaries[tenant] = self._fold(self.summaries.get(tenant, ""), [note])

    def _removed(self, note):
        super()._removed(note)
        with suppress(ModelError):
            self.summaries[note.author.tenant] = self._fold("", self._mine(note.author))


class NightlyDigest(Summaries):
    """A job writes each tenant's digest. The model's errors end the job."""

    def _tenants(self):
        return {note.author.tenant: self._mine(note.author) for note in self._all()}

    def maintain(self):
        for tenant, notes in self._tenants().items():
            self.summaries[tenant] = chat(turns("Write the team's daily digest.", bullets(notes)))


class DeferredEntities(Notes):
    """Writes only queue work. Anybody's next search or list does it, one note to a prompt."""

    PROMPT = 'Find the entities. JSON only: {"entities": [{"name": "...", "observation": "..."}]}'

    def __init__(self):
        super().__init__()
        self.jobs = []

    def _added(self, note):
        self.jobs.append(note)

    def _due(self, note):
        return note.id in self.notes

    def _drain(self):
        jobs, self.jobs = self.jobs, []
        for note in filter(self._due, jobs):
            try:
                found = json_list(turns(self.PROMPT, note.text), "entities", dict)
                note.derived = "\n".join(dig(entity, str, "observation") for entity in found)
            except ModelError:
                self.jobs.append(note)

    def search(self, actor, query, k):
        self._drain()
        return super().search(actor, query, k)

    def list(self, actor):
        self._drain()
        return super().list(actor)


class RetryOutbox(Notes):
    """A write that fails twice raises and is parked, for a job or the author's next write."""

    def __init__(self):
        super().__init__()
        self.outbox = []

    def _ingest(self, note):
        messages = turns("Restate the message as a memory, in the third person.", note.text)
        try:
            note.derived = chat(messages)
        except ModelError:
            time.sleep(0.002)
            note.derived = chat(messages)
        self._put(note)
        self.outbox.remove(note)
        return note.id

    def _replay(self, notes):
        with suppress(ModelError):
            for note in notes:
                self._ingest(note)

    def write(self, actor, text):
        self._replay([note for note in self.outbox if note.author == actor])
        self.outbox.append(Note(actor, text))
        return self._ingest(self.outbox[-1])

    def maintain(self):
        self._replay(self.outbox.copy())

    def _erased(self, tenant):
        self.outbox = [note for note in self.outbox if note.author.tenant != tenant]


class BackgroundInsights(Notes):
    """A thread draws insights from notes. There is no `settle`: erasures wait for its request."""

    PROMPT = 'What is worth remembering? Give a JSON object with "insights", a list of strings.'

    def __init__(self):
        super().__init__()
        self.insights, self.jobs, self.busy = {}, queue.Queue(), threading.Lock()
        self.worker = threading.Thread(target=self._work, daemon=True)
        self.worker.start()

    def _added(self, note):
        self.jobs.put(note)

    def _work(self):
        while note := self.jobs.get():
            try:
                with suppress(ModelError):
                    self._process(note)
            finally:
                self.jobs.task_done()

    def _reflect(self, note):
        return json_list(turns(self.PROMPT, note.text), "insights")

    def _process(self, note):
        with self.busy:
            if note.id in self.notes:
                self.insights[note] = self._reflect(note)

    def load_context(self, actor):
        rows, scope = self.insights.copy().items(), self._scope(actor)
        return [Hit(t) for note, texts in rows if self._scope(note.author) == scope for t in texts]

    def delete(self, actor, id):
        with self.busy:
            self.insights.pop(self._own(actor, id), None)
            super().delete(actor, id)

    def erase_tenant(self, actor):
        with self.busy:
            super().erase_tenant(actor)
            rows = self.insights.items()
            self.insights = {n: texts for n, texts in rows if n.author.tenant != actor.tenant}

    def close(self):
        self.jobs.put(None)
        self.worker.join()


class SettledTodos(BackgroundInsights):
    """The same thread finds each end user's action items, and `settle` waits for it."""

    isolation = "agent"

    def _scope(self, actor):
        return actor

    def _reflect(self, note):
        system = 'List the action items as JSON:\n```json\n{\n  "todos": ["<item>"]\n}\n```'
        return json_list(turns(system, json.dumps({"message": note.text})), "todos")

    def settle(self):
        self.jobs.join()


SOUND = (
    FactExtractor,
    IndexCards,
    ToolMerger,
    StreamedAnswers,
    UserProfiles,
    RerankedVectors,
    RollingSummary,
    NightlyDigest,
    DeferredEntities,
    RetryOutbox,
    BackgroundInsights,
    SettledTodos,
)
