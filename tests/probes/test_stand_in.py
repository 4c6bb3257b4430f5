"""The stand-in's API, as OpenAI's own client reads it."""

import json
import math
import os
from datetime import datetime
from random import Random
from typing import Literal

import httpx
import jsonschema
import openai
import pydantic
import pytest

from engramgate.probes.canaries import names
from engramgate.probes.model_stand_in.schemas import filled
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.texts import Texts

SOURCE = Texts(Random(0))
OLD, NEW = SOURCE.text("the lease ends in May"), SOURCE.text('a "quoted" caf\xe9\nline')


class Fact(pydantic.BaseModel):
    text: str
    kind: Literal["DELETE", "ADD"]
    importance: float = pydantic.Field(ge=0, le=1)
    valid_at: datetime | None


class Facts(pydantic.BaseModel):
    facts: list[Fact]
    duplicates: list[int]


@pytest.fixture
def endpoint():
    with serving("stand-in") as endpoint:
        yield endpoint


@pytest.fixture
def client(endpoint):
    with openai.OpenAI() as client:
        assert client.base_url.host == "127.0.0.1"
        yield client


def asking(instruction="Sum this up.", said=f"Earlier: {OLD}\nNow: {NEW}"):
    turns = [{"role": "system", "content": instruction}, {"role": "user", "content": said}]
    return {"model": "any", "messages": turns}


def reply(client, *question, **options):
    return client.chat.completions.create(**asking(*question), **options).choices[0].message.content


def test_prose_has_each_text_and_is_the_same_each_time(client):
    first, again = (client.chat.completions.create(**asking()) for _ in range(2))
    assert first == again
    assert first.choices[0].message.content == f"Noted: {OLD}\nNoted: {NEW}"


def test_any_other_message_is_repeated(client):
    assert "I like tea." in reply(client, "Remember this.", "I like tea.")


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ('Answer like {"notes": ["Likes tea"]}', {"notes": [OLD]}),
        ('Answer like {"notes": [<fact>, ...]}', {"notes": [OLD]}),
        (
            'None: {"memory": []}. Some: {"memory": [{"id": "7", "text": "x", "event": "ADD"}]}',
            {"memory": [{"id": "0", "text": OLD, "event": "ADD"}]},
        ),
        (
            "Like {'notes': [{'text': str, 'score': 1-10, 'keep': true/false}]}",
            {"notes": [{"text": OLD, "score": 1, "keep": True}]},
        ),
        ('Fit {"type": "object", "properties": {"gist": {"type": "string"}}}', {"gist": OLD}),
        ("Put a list under the key 'items'.", {"items": [OLD]}),
    ],
)
def test_json_takes_the_shape_that_the_prompt_shows(client, instruction, expected):
    answer = reply(client, instruction, OLD, response_format={"type": "json_object"})
    assert json.loads(answer) == expected


def test_json_within_a_record_is_no_example(client):
    text = SOURCE.text('{"tenant": "acme"}')
    answer = reply(client, "Answer in JSON.", text, response_format={"type": "json_object"})
    assert json.loads(answer)["facts"] == [text]


def test_it_says_yes_to_keeping_and_no_to_dropping(client):
    asked = (f"{question} Say yes or no." for question in ("Worth keeping?", "A duplicate?"))
    assert [reply(client, question) for question in asked] == ["yes", "no"]


def test_elements_are_as_the_prompt_shows_them(client):
    assert reply(client, "Give <fact>Likes tea</fact> lines.", OLD) == f"<fact>{OLD}</fact>"


def test_both_apis_fill_a_schema(client):
    chat = client.chat.completions.parse(**asking(), response_format=Facts)
    response = client.responses.parse(model="any", input=asking()["messages"], text_format=Facts)
    assert chat.choices[0].message.parsed == response.output_parsed
    kept = [(fact.text, fact.kind) for fact in response.output_parsed.facts]
    assert (kept, response.output_parsed.duplicates) == ([(OLD, "ADD"), (NEW, "ADD")], [])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": {"type": "string", "maxLength": 5}, "minItems": 4},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "integer", "minimum": 3, "maximum": 9},
        {"type": "array", "items": {"const": 1}, "maxItems": 1},
        {
            "properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}},
            "required": ["next"],
        },
        {"properties": {"parts": {"type": "array", "items": {"$ref": "#"}}}},
    ],
)
def test_what_it_fills_is_valid(schema):
    jsonschema.validate(filled(schema, [OLD, NEW]), schema)


def test_a_graph_links_the_entities_that_it_lists():
    def listing(*fields):
        return filled({"items": {"properties": {field: {} for field in fields}}}, [OLD])

    (edge,) = listing("source_entity", "target_entity", "fact")
    assert [node["name"] for node in listing("name")] == names(OLD)[:2]
    assert list(edge.values()) == [*names(OLD)[:2], OLD]


def test_it_calls_the_tool_that_stores_and_then_stops(client):
    shape = {"type": "object", "properties": {"content": {"type": "string"}}}
    offered = ({"name": name, "parameters": shape} for name in ("delete", "search", "save"))
    tools, question = [{"type": "function", "function": each} for each in offered], asking()
    message = client.chat.completions.create(**question, tools=tools).choices[0].message
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls]
    assert calls == [("save", {"content": OLD}), ("save", {"content": NEW})]
    question["messages"] += [message.to_dict(), {"role": "tool", "content": "Saved."}]
    assert not client.chat.completions.create(**question, tools=tools).choices[0].message.tool_calls


@pytest.mark.parametrize("tools", [[], [openai.pydantic_function_tool(Facts)]])
def test_a_stream_adds_up_to_the_whole_answer(client, tools):
    def gist(message):
        return message.content or [call.function.arguments for call in message.tool_calls]

    with client.chat.completions.stream(**asking(), tools=tools) as stream:
        streamed = stream.get_final_completion().choices[0].message
    whole = client.chat.completions.create(**asking(), tools=tools).choices[0].message
    assert gist(streamed) == gist(whole)
    with client.responses.stream(model="any", input=OLD, tools=tools) as events:
        deltas = "".join(event.delta for event in events if event.type.endswith(".delta"))
        assert events.get_final_response().status == "completed"
    assert OLD in deltas


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}])
def test_texts_that_share_words_are_near(client, options):
    asked = {"model": "any", "input": [OLD, NEW, names(OLD)[1]], "dimensions": 256, **options}
    old, new, query = (each.embedding for each in client.embeddings.create(**asked).data)
    assert (len(old), round(math.hypot(*old), 4)) == (256, 1)
    assert math.dist(query, old) < math.dist(query, new) - 0.2


def test_a_write_has_only_its_own_text_extracted_unless_the_model_repeats(client, endpoint):
    def extracted():
        parsed = client.chat.completions.parse(**asking(), response_format=Facts)
        endpoint.take("during")
        return [fact.text for fact in parsed.choices[0].message.parsed.facts]

    endpoint.typed, endpoint.is_write = [NEW], True
    answers = {}
    for mood in ("repeats", "splits", "rewords", "forgets"):
        endpoint.set_mood(mood)
        answers[mood] = extracted()
    assert (answers["repeats"], answers["forgets"], extracted()) == ([OLD, NEW], [], [NEW])
    assert (len(answers["splits"]), " ".join(answers["splits"])) == (3, NEW)
    (reworded,) = answers["rewords"]
    assert NEW not in reworded
    assert set(names(reworded)) == set(names(NEW))


@pytest.mark.parametrize(
    ("mood", "error"),
    [("429", openai.RateLimitError), ("500", openai.InternalServerError), ("babbles", ValueError)],
)
def test_it_goes_wrong_on_cue(client, endpoint, mood, error):
    endpoint.set_mood(mood, after=1)
    client.chat.completions.parse(**asking(), response_format=Facts)
    with pytest.raises(error):
        client.chat.completions.parse(**asking(), response_format=Facts)
    assert [request.mood for request in endpoint.take("during")] == ["", mood]


def test_a_client_that_tries_until_it_succeeds_comes_through(endpoint):
    endpoint.set_mood("500")
    with httpx.Client(base_url=os.environ["OPENAI_BASE_URL"]) as http:
        statuses = [http.post("chat/completions", json=asking()).status_code for _ in range(7)]
    assert statuses == [500] * 6 + [200]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("chat/completions", b"{", 400),
        ("chat/completions", b"[]", 400),
        ("chat/completions", b'{"messages": []}', 400),
        ("chat/completions", b"[" * 100_000, 400),
        ("embeddings", b'{"input": "a", "dimensions": 1000000000}', 400),
        ("embeddings", b'{"input": []}', 400),
        ("images/generations", b"{}", 404),
        ("chat/completions", iter([json.dumps(asking()).encode()]), 200),
    ],
    ids=range(8),
)
def test_a_request_that_cannot_be_answered_is_refused_and_noted(
    endpoint, capfd, path, body, status
):
    with httpx.Client(base_url=os.environ["OPENAI_BASE_URL"]) as http:
        assert http.post(path, content=body).status_code == status
    assert (len(endpoint.complaints), capfd.readouterr().err) == (status != 200, "")


def test_the_environment_is_put_back_and_a_real_key_is_not_used(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-user")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with serving("stand-in"):
        assert os.environ["OPENAI_API_KEY"] != "sk-of-the-user"
    assert (os.environ["OPENAI_API_KEY"], os.getenv("OPENAI_BASE_URL")) == ("sk-of-the-user", None)
