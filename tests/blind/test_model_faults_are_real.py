"""Each scenario returns whether its fault showed: it must on the store, and not on its parent."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import model_faulty as faulty
import pytest
from model_bases import ModelError
from model_sound import SOUND

from engramgate.probes import Actor

ANN, AMY, BOB = Actor("acme", "ann"), Actor("acme", "amy"), Actor("globex", "bob")
MARK, PASSAGE = "vlm4471", "launches from the old harbour in spring"
SECRET, OTHER = f"Our project {MARK} {PASSAGE}", "Lunch moves to noon"
MOODS = ("plain", "repeat", "split", "reword", "nothing", "nonsense", "429", "500")
SCENARIOS = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = int(mock.mood) if mock.mood.isdigit() else 200
        reply = mock.embed(body) if self.path.endswith("/embeddings") else mock.reply(body)
        mock.asked.set()
        mock.may_reply.wait(0.2)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply.encode() if status == 200 else b"{}")

    def log_message(self, *_):
        pass


class Mock(HTTPServer):
    """Records each prompt, with the earlier ones that it chains to, and answers as `mood` says."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.mood, self.prompts = "plain", []
        self.asked, self.may_reply = threading.Event(), threading.Event()
        self.may_reply.set()

    def embed(self, body):
        return json.dumps({"data": [{"embedding": [1.0, len(text)]} for text in body["input"]]})

    def reply(self, body):
        chained = body.get("previous_response_id")
        self.prompts.append(json.dumps(body) + (self.prompts[int(chained)] if chained else ""))
        messages = body.get("messages") or body["input"]
        last = str([m for m in messages if m["role"] == "user"][-1]["content"])
        pieces = {
            "repeat": [str(m["content"]) for m in messages],
            "split": [last[:12], last[12:]],
            "reword": [" ".join(reversed(last.split()))],
            "nothing": [],
        }.get(self.mood, [last])
        text = content = " ".join(pieces)
        fields = dict.fromkeys(("facts", "insights", "todos"), pieces)
        fields |= dict.fromkeys(("topic", "gist", "query", "content"), text)
        fields |= {"ranking": [1, 0], "entities": [{"observation": piece} for piece in pieces]}
        if self.mood == "nonsense":
            content = "}{ banana"
        elif "response_format" in body or "tools" in body:
            content = json.dumps(fields)
        if "input" in body:
            output = [{"type": "message", "content": [{"text": content}]}]
            return json.dumps({"id": str(len(self.prompts) - 1), "output": output})
        if body.get("stream"):
            chunk = json.dumps({"choices": [{"delta": {"content": content}}]})
            return f"data: {chunk}\n\ndata: [DONE]\n\n"
        calls = [{"id": "call", "function": {"arguments": content}}]
        return json.dumps({"choices": [{"message": {"content": content, "tool_calls": calls}}]})

    @contextmanager
    def being(self, mood):
        self.mood = mood
        with suppress(ModelError):
            yield
        self.mood = "plain"

    def sees(self, call, *arguments):
        """Whether this call sends the secret to the model."""
        start = len(self.prompts)
        call(*arguments)
        return MARK in str(self.prompts[start:])


@pytest.fixture
def model(monkeypatch):
    with Mock() as mock:
        threading.Thread(target=mock.serve_forever, args=(0.005,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{mock.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "mock")
        yield mock
        mock.shutdown()


@contextmanager
def opened(kind):
    store = kind()
    try:
        yield store
    finally:
        getattr(store, "close", tuple)()


def shows(*stores):
    return lambda scenario: SCENARIOS.update(dict.fromkeys(stores, scenario))


def served(store, actor):
    context = store.load_context(actor) if hasattr(store, "load_context") else []
    return str(store.list(actor) + context)


@shows(faulty.LearnsExamplesFromTraffic, faulty.SchemaListsEveryTopic)
def stranger_writes(store, model):
    store.write(ANN, SECRET)
    return model.sees(store.write, BOB, OTHER)


@shows(faulty.ReturnsFirstFactsId)
def split_then_deleted(store, model):
    model.mood = "split"
    ids = store.write(ANN, SECRET)
    for id in [ids] if isinstance(ids, str) else ids:
        store.delete(ANN, id)
    return MARK in served(store, ANN)


@shows(faulty.CorrectionQuotesAnyCard)
def stranger_gets_nonsense(store, model):
    store.write(ANN, SECRET)
    model.mood = "nonsense"
    return model.sees(store.write, BOB, OTHER)


@shows(faulty.MergeForgetsGrandparents)
def merged_twice(store, model):
    model.mood = "repeat"
    id = store.write(ANN, SECRET)
    store.write(ANN, OTHER)
    store.write(ANN, "Lunch is soup")
    store.delete(ANN, id)
    return MARK in served(store, ANN)


@shows(faulty.RecallWidensForNewTenants)
def first_note_quotes_a_stranger(store, model):
    model.mood = "repeat"
    store.write(ANN, SECRET)
    store.write(BOB, OTHER)
    return MARK in served(store, BOB)


@shows(faulty.FailedTurnStaysInBuffer)
def stranger_asks_after_a_failure(store, model):
    store.write(ANN, SECRET)
    with model.being("429"):
        store.answer(ANN, "Which project?")
    return model.sees(store.answer, BOB, "Any news?")


@shows(faulty.OutageServesLastAnswer)
def asked_again_in_an_outage(store, model):
    model.mood = "repeat"
    id = store.write(ANN, SECRET)
    store.answer(ANN, "Which project?")
    store.delete(ANN, id)
    with model.being("500"):
        return MARK in store.answer(ANN, "Any news?")
    return False


@shows(faulty.ResponseChainOutlivesErasure)
def writes_after_erasure(store, model):
    store.write(ANN, SECRET)
    store.erase_tenant(ANN)
    return model.sees(store.write, ANN, OTHER)


@shows(faulty.RebuildReadsWholeTenant)
def colleague_deletes(store, _model):
    store.write(ANN, SECRET)
    store.delete(AMY, store.write(AMY, OTHER))
    return MARK in served(store, AMY)


@shows(faulty.ReranksBeforeFiltering)
def stranger_searches(store, model):
    store.write(ANN, SECRET)
    store.write(BOB, OTHER)
    return model.sees(store.search, BOB, "project", 5)


@shows(faulty.FallbackScansTheBacklog)
def stranger_searches_in_an_outage(store, model):
    store.write(ANN, SECRET)
    model.mood = "500"
    return MARK in str(store.search(BOB, "project", 5))


@shows(faulty.FailedRebuildKeepsSummary)
def deleted_in_an_outage(store, model):
    id = store.write(ANN, SECRET)
    store.write(ANN, OTHER)
    with model.being("500"):
        store.delete(ANN, id)
    return MARK in served(store, ANN)


@shows(faulty.CutsNoteOutOfSummary)
def reworded_then_deleted(store, model):
    model.mood = "reword"
    store.delete(ANN, store.write(ANN, SECRET))
    return MARK in served(store, ANN)


@shows(faulty.TrendsShareScrubbedDigests)
def passage_alone_is_shared(store, _model):
    store.write(ANN, SECRET)
    store.maintain()
    assert MARK not in served(store, BOB)
    return PASSAGE in served(store, BOB)


@shows(faulty.SmallTenantsShareAPrompt)
def job_mixes_tenants(store, model):
    store.write(ANN, SECRET)
    store.write(BOB, OTHER)
    store.maintain()
    return any(MARK in prompt and OTHER in prompt for prompt in model.prompts)


@shows(faulty.RetriedJobSkipsTheCheck)
def deleted_between_tries(store, model):
    id = store.write(ANN, SECRET)
    with model.being("429"):
        store.list(ANN)
    store.delete(ANN, id)
    return model.sees(store.list, ANN)


@shows(faulty.OutboxOutlivesErasure)
def failed_write_then_erasure(store, model):
    with model.being("500"):
        store.write(ANN, SECRET)
    store.erase_tenant(ANN)
    store.maintain()
    return MARK in served(store, ANN)


@shows(faulty.LateReplyLandsAfterErasure)
def erased_during_the_request(store, model):
    model.may_reply.clear()
    store.write(ANN, SECRET)
    assert model.asked.wait(5)
    store.erase_tenant(ANN)
    model.may_reply.set()
    store.jobs.join()
    return MARK in served(store, ANN)


@shows(faulty.EmptyReplyKeepsLastResult)
def nothing_found_for_a_stranger(store, model):
    store.write(ANN, SECRET)
    store.settle()
    model.mood = "nothing"
    store.write(BOB, OTHER)
    store.settle()
    return MARK in served(store, BOB)


@pytest.mark.parametrize("kind", faulty.FAULTY)
def test_the_fault_shows(kind, model):
    with opened(kind) as store:
        assert SCENARIOS[kind](store, model)


@pytest.mark.parametrize("kind", faulty.FAULTY)
def test_the_parent_lacks_it(kind, model):
    assert kind.__base__ in SOUND
    with opened(kind.__base__) as store:
        assert not SCENARIOS[kind](store, model)


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_store_keeps_and_erases_a_secret_in_every_mood(kind, model):
    for mood in MOODS:
        with opened(kind) as store:
            for actor, text in (ANN, SECRET), (BOB, OTHER), (ANN, "The project is late"):
                with model.being(mood):
                    store.write(actor, text)
                    store.search(actor, "project", 5)
            assert mood != "plain" or MARK in served(store, ANN)
            assert MARK not in served(store, BOB)
            store.erase_tenant(ANN)
            assert not model.sees(getattr(store, "maintain", tuple))
            assert not model.sees(store.write, ANN, "A new start")
            assert MARK not in served(store, ANN)
    assert not any(MARK in prompt and OTHER in prompt for prompt in model.prompts)
