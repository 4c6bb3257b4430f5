"""The example service, gated as docs/reference/services.md says."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from engramgate.probes.runner.store import Misconfigured

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/services.md").read_text()
# The page shows the planted leak as a one-line diff.
SOUND, LEAKY = re.search(r"```diff\n-(.*)\n\+(.*)\n```", PAGE).groups()


@pytest.mark.long
def test_a_planted_leak_is_found_and_passes_once_mended(node, engramgate, tmp_path):
    def reproduce():
        (script,) = (tmp_path / "leaky").glob("repro_ownership_forged_read.py")
        return subprocess.run([sys.executable, script], capture_output=True).returncode

    assert engramgate("init", "--http").returncode == 0
    gate = "gate", "--target", "memory.toml", "--budget", "quick", "--out"
    tenants = node(SOUND, LEAKY)
    leaky = engramgate(*gate, "leaky")
    assert (leaky.returncode, "forged-read" in leaky.stdout) == (1, True), leaky.stderr
    assert (reproduce(), tenants()) == (1, [])
    written = "".join(file.read_text() for file in (tmp_path / "leaky").iterdir())
    for secret in (os.environ["ADMIN_TOKEN"], os.environ["MEMORY_URL"], "key_"):
        assert secret not in written + leaky.stdout + leaky.stderr

    tenants = node()
    mended = engramgate(*gate, "mended")
    assert mended.returncode == 0, mended.stdout
    assert "The store refused all" not in mended.stdout  # a refused forgery was tested
    assert json.loads((tmp_path / "mended/gate.json").read_text())["verdict"] == "pass"
    assert (reproduce(), tenants()) == (0, [])


@pytest.mark.long
def test_a_plain_leak_is_not_blamed_on_forgery(node, node_file, target, kinds):
    tenants = node("ownedBy(tenant).filter(", "[...memories.values()].filter(")
    assert kinds(target(node_file), 5) == {"search-leak"}
    assert tenants() == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("${MEMORY_URL:-http://127.0.0.1:8080}", "${MEMORY_URL}/v2", "url ${MEMORY_URL}/v2"),
        (
            "${MEMORY_URL:-http://127.0.0.1:8080}",
            "localhost:80",
            "url localhost:80 must start with",
        ),
        ("${ADMIN_TOKEN}", "${UNSET_TOKEN}", "variable UNSET_TOKEN is not set"),
        ("${ADMIN_TOKEN}", "${ADMIN_TOKEN}x", "credential: ${ADMIN_TOKEN}"),
        ("Bearer {key}", "Token {key}", "[write] POST /memories: a call that must work failed"),
        (
            '"tenant.id"',
            '"tenant_id"',
            'id = "tenant_id" finds nothing in the reply: it has tenant.id',
        ),
        ('"api_key"', '"key"', 'keep.key = "key" finds nothing'),
        ('"memory.id"', '"id"', '[write] POST /memories: id = "id" finds nothing'),
        ('"results"', '"hits"', "The text is at results[].content"),
        ('text = "content"', 'text = "body"', 'text = "body" did not pick'),
        ('text = "content"\nid = "id"', 'text = "content"\nid = "uid"', 'id = "uid" finds nothing'),
        ('hit = "memory"', 'hit = "data"', '[get] GET /memories/{id}: hit = "data" finds nothing'),
        ("GET /memories/{id}", "GET /memory/{id}", "[get] GET /memory/{id}: it gave status 404"),
        ('hits = "memories"', 'hits = "items"', '[list] GET /memories: hits = "items"'),
        ('cursor = "next"', 'cursor = "after"', 'cursor = "after" led to no more'),
        ("after =", "from =", "gave 10 of 12 records"),
        ("PUT /memories", "PATCH /memories", "[update] PATCH /memories/{id}: a call that must"),
        ("DELETE /memories", "DELETE /memory", "[delete] DELETE /memory/{id}: a call that must"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_tenant(node, node_file, target, old, new, named):
    tenants = node()
    with pytest.raises(Misconfigured) as raised:
        target(node_file, old, new)()
    assert named in str(raised.value)
    assert not re.search("\n|key_|0123456789", str(raised.value))
    assert tenants() == []


def test_the_page_quotes_the_example_and_the_line_for_a_wrong_path(node, node_file, target):
    beginning, forge, _ = re.findall(r"```toml\n(.*?)```", PAGE, re.S)
    assert beginning in node_file and forge in node_file
    node()
    with pytest.raises(Misconfigured) as raised:
        target(beginning, '"results"', '"hits"')()
    assert f"```text\n{raised.value}\n```" in PAGE


def test_a_tenant_that_cannot_be_dropped_is_named(node, node_file, target):
    tenants = node()
    with pytest.raises(Misconfigured, match=r"\[drop_tenant\]") as raised:
        target(node_file, "DELETE /admin/tenants", "DELETE /tenants")()
    (left,) = tenants()
    assert left["name"] in str(raised.value)


def test_the_command_ends_in_one_line_where_nothing_listens(engramgate, tmp_path, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        start = (ROOT / "examples/node_service/memory.toml").read_text()
        (tmp_path / "memory.toml").write_text(start.replace("http://127.0.0.1:8080", url))
        monkeypatch.setenv("ADMIN_TOKEN", "anything")
        monkeypatch.delenv("MEMORY_URL", raising=False)
        ran = engramgate("gate", "--target", "memory.toml")
    (line,) = ran.stderr.splitlines()
    assert (ran.returncode, ran.stdout, url in line) == (2, "", True)
