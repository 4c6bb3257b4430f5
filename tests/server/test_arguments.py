"""Arguments that a tool does not take. The client checks each answer against its schema."""

import json
import os
import sys

import pytest
from mcp import StdioServerParameters

MISSPELT = {
    "visiblity": "visibility",
    "Visibility": "visibility",
    "noRead": "no_read",
    "NO-READ": "no_read",
    "no_raed": "no_read",
    "role": "roles",
    "observedMs": "observed_ms",
    "kye": "key",
}


@pytest.fixture(params=["http", "stdio"])
def ada(request, team, connect):
    if request.param == "http":
        return request.getfixturevalue("as_agent")(team.ada)
    serve = ["-m", "engramgate", "serve", str(team.path), "--key", str(team.key(team.ada))]
    server = StdioServerParameters(command=sys.executable, args=serve, env=dict(os.environ))
    return connect(server, mode="legacy")


def tools_of(caller):
    return {tool.name: tool for tool in caller.portal.call(caller.client.list_tools).tools}


def test_a_misspelt_argument_is_an_error_and_changes_nothing(team, ada):
    before = team.logs()
    for wrong, meant in MISSPELT.items():
        refusal = ada.refusal("store_fact", key="pay", text="170k", **{wrong: "hunter2"})
        assert f'"{wrong}": did you mean "{meant}"?' in refusal and "hunter2" not in refusal
    for name, tool in tools_of(ada).items():
        for argument in tool.input_schema["properties"]:
            assert f'mean "{argument}"?' in ada.refusal(name, **{argument.upper(): 1})
    assert team.logs() == before


def test_other_arguments_are_ignored_and_named(ada):
    strays = {"tenant": "globex", "agent": "gil", "context": "x"}
    result = ada.result("store_fact", key="k", text="null", **strays)
    assert result.structured_content["ignored_arguments"] == list(strays)
    assert [json.loads(each.text) for each in result.content] == [result.structured_content]
    tools = tools_of(ada)
    assert all("ignored_arguments" in tool.output_schema["properties"] for tool in tools.values())
    found = ada("get_fact", key="k")
    assert (list(found), found["hit"]["text"]) == (["hit"], "null")
    refusal = ada.refusal("store_fact", key="embryo:x", text="t", tenant="globex")
    assert "only the operator" in refusal and '["tenant"]' in refusal


def test_what_is_echoed_is_bounded_and_stays_text(team, as_agent):
    ada = as_agent(team.ada)
    strays = {f'"}}\n{n}' + "x" * 10_000: 1 for n in range(100)}
    result = ada.result("list_facts", **strays)
    named = json.loads(result.content[0].text)["ignored_arguments"]
    assert named[0].startswith('"}\n0x') and named[-1] == "(and 90 more)"
    assert len(result.content[0].text) < 1500
    refusal = ada.refusal("list_facts", **strays, **{"\nlimit" + "_" * n: 1 for n in range(500)})
    assert 'mean "limit"' in refusal and "\n" not in refusal and len(refusal) < 2500
