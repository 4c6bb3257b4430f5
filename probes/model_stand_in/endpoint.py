"""Answers or relays each request, and keeps it until the runner takes it for a history."""

import json
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from engramgate.probes.contract import Json
from engramgate.probes.history import SLOW, ModelRequest, When
from engramgate.probes.model_stand_in import embeddings
from engramgate.probes.model_stand_in.answers import Shaper, answer
from engramgate.probes.model_stand_in.questions import Question, read_question
from engramgate.probes.model_stand_in.relay import Relay, heard, keys_in
from engramgate.probes.model_stand_in.replies import Reply, as_json, error, reply_for

APIS = ("chat/completions", "completions", "responses", "embeddings")
# A store that tries until it succeeds must come through.
_MOST_FAILURES, _LONGEST_OUTAGE = 6, 3.0  # requests, and seconds
_LAG = 0.1  # seconds


@dataclass
class _Mood:
    """It begins after that many requests, and ends with the call in which it first showed.

    A lasting one then begins again.
    """

    name: str = ""
    after: int = 0
    is_lasting: bool = False
    shown: int = 0
    since: float = 0.0

    def strike(self, is_prompt: bool) -> str:
        is_failure = self.name.isdigit()
        if not (self.name and (is_prompt or is_failure)):
            return ""
        self.after -= 1
        if self.after >= 0:
            return ""
        self.shown, self.since = self.shown + 1, self.since or time.monotonic()
        is_over = self.shown > _MOST_FAILURES or time.monotonic() > self.since + _LONGEST_OUTAGE
        return "" if is_failure and is_over else self.name


class Endpoint:
    """With a `url` it relays, and has no moods."""

    def __init__(self, url: str | None = None) -> None:
        self.relay = Relay(url) if url else None
        self.counts: Counter[str] = Counter()  # of "prompts" and "embeddings", over the whole run
        self.complaints: dict[str, None] = {}  # about requests that could not be answered
        self._lock = threading.Condition()
        self._open = 0  # requests that are being answered
        self._latest = 0.0  # when one last was
        self._conversations: dict[str, tuple[tuple[str, str], ...]] = {}
        self._requests: list[ModelRequest] = []
        self._mood = _Mood()
        self.shaper: Shaper | None = None
        self.typed: Sequence[str] = ()  # the texts of the call in hand
        self.is_write = False

    def set_mood(self, name: str, after: int = 0, is_lasting: bool = False) -> None:
        self._mood = _Mood(name, after, is_lasting)

    def take(self, when: When) -> tuple[ModelRequest, ...]:
        """Those that have been answered since it was last asked."""
        with self._lock:
            taken, self._requests = self._requests, []
            if (mood := self._mood).shown:
                self.set_mood(mood.name * mood.is_lasting, 0, mood.is_lasting)
        return tuple(replace(request, when=when) for request in taken)

    def await_quiet(self, pause: float, longest: float) -> None:
        """Returns once no request has come for that long."""
        began = time.monotonic()
        with self._lock:
            while (now := time.monotonic()) < began + longest:
                left = max(began, self._latest) + pause - now
                if left <= 0 and not self._open:
                    return
                self._lock.wait(left if left > 0 else pause)

    def await_request(self, longest: float) -> None:
        with self._lock:
            self._lock.wait_for(lambda: self._open, longest)

    def handle(self, path: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        """`path` follows the base URL. A body of None is a GET."""
        bare = path.partition("?")[0].strip("/")
        if body is None and bare == "models":
            listed = {"object": "list", "data": [{"id": "stand-in", "object": "model"}]}
            return self.relay.send(path, headers, None) if self.relay else as_json(listed)
        if body is None or bare not in APIS:
            return self.refuse(404, f"only {', '.join(APIS)} and models are served")
        with self._lock:
            self._open += 1
            self._lock.notify_all()
        try:
            return self._serve(bare, path, headers, body)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as problem:
            cause = problem if type(problem) is ValueError else "it is not in that API's form"
            return self.refuse(400, f"a request for {bare} cannot be answered: {cause}")
        finally:
            with self._lock:
                self._open, self._latest = self._open - 1, time.monotonic()

    def refuse(self, status: int, complaint: str) -> Reply:
        self.complaints[complaint] = None
        return error(status, f"engramgate: {complaint}")

    def _serve(self, api: str, path: str, headers: Mapping[str, str], raw: bytes) -> Reply:
        body, question = json.loads(raw), None
        if api == "embeddings":
            text = "\n".join(embeddings.inputs(body))
        else:
            question = read_question(body, self._conversations.get(_continued(body), ()))
            text = f"{question.prompt}\n\n{question.rest}".rstrip()
        with self._lock:
            self.counts["prompts" if question else "embeddings"] += 1
            mood = self._mood.strike(bool(question))
        if mood == SLOW:
            time.sleep(_LAG)
            mood = ""
        if self.relay:
            reply = self.relay.send(path, headers, raw)
        elif mood.isdigit():
            reply = error(int(mood), "The stand-in for the model fails on purpose.")
        else:
            reply = (
                self._answer(api, body, question, mood) if question else embeddings.embedded(body)
            )
        id, said = heard(reply) if question else ("", "")
        if question and api == "responses" and reply.status == 200:
            whole = (*question.messages, ("assistant", said))
            self._conversations[_conversation(body) or id] = whole
        if self.relay and reply.status >= 300:
            self.complaints[f"the model answered a request with status {reply.status}"] = None
            mood = str(reply.status)
        for key in keys_in(headers):
            text, said = text.replace(key, "***"), said.replace(key, "***")
        with self._lock:
            self._requests.append(ModelRequest(text, said, bool(question), mood))
        return reply

    def _answer(self, api: str, body: Json, question: Question, mood: str) -> Reply:
        said = answer(question, mood, self.typed, self.is_write, self.shaper and self._shaped)
        return reply_for(api, body, question.prompt, said)

    def _shaped(self, prompt: str, facts: list[str]) -> object:
        try:
            return self.shaper and self.shaper(prompt, facts)
        except Exception as problem:
            raise ValueError(f"model_answer() raised {type(problem).__name__}") from None


def _continued(body: Json) -> str:
    return body.get("previous_response_id") or _conversation(body)


def _conversation(body: Json) -> str:
    given = body.get("conversation") or ""
    return str(given["id"] if isinstance(given, dict) else given)
