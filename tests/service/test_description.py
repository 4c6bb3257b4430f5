import inspect
import re

import pytest

from engramgate.errors import InputError
from engramgate.probes.service.description import Call, Forge, Limits, Mcp, Settings, Shared
from engramgate.probes.target_loader import load_target, target_file


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("[search]", "[serch]", "no key 'serch': did you mean search?"),
        ("hits =", "Hits =", "[search] has no key 'Hits': did you mean hits?"),
        ("url =", "base_url =", "did you mean url?"),
        ("[forge]", "[forge]\nheader = {}", "[forge] has no key 'header': did you mean headers?"),
        ("[forge]", "disposable = true\n[forge]", "move it to the top"),
        ("[forge]", "[export_bundle]\n[forge]", "only a target written in Python"),
        ("[forge]", "[model_answer]\n[forge]", "only a target written in Python"),
        ("url =", 'isolation = "user"\nurl =', "isolation is not valid"),
        ("url =", "limits.largest_k = 0\nurl =", "in [limits], largest_k is not valid"),
        ("url =", 'refusals = ["404"]\nurl =', "without quotes"),
        ("[write]", "[write", "line 17"),
        ('"{query}"', '"{qeury}"', "[search] cannot fill {qeury}: did you mean query?"),
        ('"{query}"', '"{{query}}"', "write {query}"),
        ('"{query}"', '"memo"', "[search] never sends {query}"),
        ("${ADMIN_TOKEN}", "{ADMIN_TOKEN}", "the variable ${ADMIN_TOKEN}"),
        ("Bearer {key}", "Bearer {kye}", "cannot fill {kye}: did you mean key?"),
        ("Bearer {key}", "Bearer x", "[write] sends nothing that tells one tenant from another"),
        ("tenants/{tenant}", "tenants", "[drop_tenant] sends nothing"),
        ('"results"', '"$.results"', 'in [search], hits = "$.results" is not JMESPath'),
        ('"results"', "\"matches(@, '(')\"", "in [search], hits = "),
        ('"POST /search"', '"/search"', "a method and a path"),
        ('request = "POST /search"', 'tool = "search"', "json does not go with tool"),
        ('id = "memory.id"', "", "[write] needs id"),
        ('id = "memory.id"', 'hits = "memory"', "[write] has no use for hits"),
        ('"results"', '"results"\ntenant = "tenant_id"', "[search] has tenant, so [get] needs it"),
        ('cursor = "next"', "", "needs both cursor"),
        ("${MEMORY_URL:-http://127.0.0.1:8080}", "http://{tenant}.example", "in its host"),
        ("[forge]", "[[tenants]]\nid = 1\n[[tenants]]\nid = 2\n[forge]", "[create_tenant] cannot"),
    ],
)
def test_a_mistake_is_named_as_the_file_is_read(node_file, target, old, new, named):
    with pytest.raises(InputError) as raised:
        target(node_file, old, new)
    assert str(raised.value).startswith("memory.toml: ") and "\n" not in str(raised.value)
    assert named in str(raised.value)


def test_loading_needs_no_service_and_no_variable(node_file, tmp_path, monkeypatch):
    monkeypatch.delenv("ADMIN_TOKEN", raising=False)
    file = tmp_path / "Memory.TOML"
    file.write_text(node_file, encoding="utf-8-sig", newline="\r\n")
    assert callable(load_target(str(file))) and target_file(str(file)) == file
    file.write_text(node_file, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        load_target(str(file))
    with pytest.raises(InputError, match=r"no such \.toml file"):
        load_target("absent.toml")


@pytest.mark.parametrize("table", [Shared, Call, Mcp, Forge, Limits, Settings])
def test_every_key_is_explained_where_the_manual_sends_its_reader(table):
    """By a comment on its own line, or on the line above."""
    source = inspect.getsource(table)
    for key in table.__annotations__:
        assert re.search(rf"^    {key}: .*  # \w|^    # .*\n    {key}: ", source, re.M), key
