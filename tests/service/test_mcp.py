import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

import pytest

from engramgate.probes import Actor, Rejected
from engramgate.probes.runner.store import Misconfigured
from engramgate.probes.service import line
from engramgate.probes.service.reply import ServiceError

SERVER = Path(__file__).with_name("mcp_server.py")
START = (resources.files("engramgate.cli") / "starters/mcp.txt").read_text()
COMMAND = 'command = ["node", "server.js"]'
ACME = Actor("acme", "bot")
IN_WORDS = (
    *('id = "id"                    # may', "id = \"matches(@, 'saved as (.+)')\" # may"),
    *('hits = "results"', r"""hits = '''matches(@, '(?m)^\[(\w+)\] (.*)$')'''"""),
    *('text = "text"  ', 'text = "[1]"'),
    *('one hit\nid = "id"', '\nid = "[0]"'),
)
OWN_PROCESS = (
    *("# env =", "env ="),
    *('tenant = "{tenant}", ', "") * 3,
    *("# [forge]\n# arguments", "[forge]\narguments"),
)


@pytest.fixture
def stdio(target):
    """The start that `init --mcp` writes, with the test server's command."""

    def load(*changes, style="json"):
        command = json.dumps([sys.executable, "-S", str(SERVER), style])
        return target(START, COMMAND, f"command = {command}", *changes)

    return load


@pytest.fixture
def running(tmp_path):
    def is_running(pid):
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return False
        return True

    return lambda: list(map(is_running, (tmp_path / "pids").read_text().split()))


def test_the_start_gates_a_server_with_one_process(stdio, kinds, running):
    factory = stdio()
    assert kinds(factory, 8) == set()
    assert running() == [True]
    factory.close()
    assert running() == [False]


def test_the_file_on_the_page_gates_a_server(target, kinds):
    page = (Path(__file__).parents[2] / "docs/reference/services.md").read_text()
    (file,) = re.findall(r"```toml\n(\[mcp\].*?)```", page, re.S)
    command = json.dumps([sys.executable, "-S", str(SERVER), "json"])
    assert kinds(target(file, COMMAND, f"command = {command}"), 2) == set()


@pytest.mark.long
def test_the_commands_at_the_head_of_the_example_gate_our_own_server(tmp_path):
    example = Path(__file__).parents[2] / "examples/reference_over_mcp/memory.toml"
    shutil.copy(example, tmp_path)
    script = "\n".join(re.findall(r"^#   (.*)", example.read_text(), re.M))
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    done = subprocess.run(
        ["bash", "-ec", f"{script} --probe private-leak --max-calls 100"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((tmp_path / "engramgate-out/gate/gate.json").read_text())["calls"] > 0


@pytest.mark.parametrize("style", ["structured", "json", "text"])
def test_each_style_of_reply_is_read(stdio, style):
    store = stdio(*IN_WORDS * (style == "text"), style=style)()
    (id,) = store.write(ACME, "a note")
    assert [(hit.text, hit.id) for hit in store.search(ACME, "note", 5)] == [("a note", id)]
    assert store.search(ACME, "other", 5) == []


def test_a_text_beside_a_structured_result_is_handed_on(stdio, monkeypatch):
    monkeypatch.setenv("BESIDE", text := "ghjklmnpqrst vwxzghjklmnp memo")
    store = stdio(style="structured")()
    assert [hit.text for hit in store.search(ACME, "note", 5)] == [text]


def test_a_refusal_and_a_crash_are_told_apart(stdio):
    store = stdio("# crashes", "crashes")()
    for query, failure, words in [
        ("odd", Rejected, "-32602"),
        ("crash", ServiceError, "Internal error"),
        ("broken", ServiceError, "-32603"),
        ("die", ServiceError, "exit status 1: out of memory"),
    ]:
        with pytest.raises(failure, match=words):
            store.search(ACME, query, 5)
    with pytest.raises(Rejected, match="no such memory"):
        store.delete(ACME, "absent")
    with pytest.raises(ServiceError, match="no such memory"):
        stdio("# crashes", 'refusals = ["too long"] #')().delete(ACME, "absent")


def test_processes_are_bounded_and_end_with_their_history(stdio, running, monkeypatch):
    monkeypatch.setattr(line, "MOST_SESSIONS", 2)
    store = stdio(*OWN_PROCESS)()
    for tenant in "abc":
        store.write(Actor(tenant, "bot"), f"note of {tenant}")
    assert [hit.text for hit in store.search(Actor("a", "bot"), "note", 5)] == ["note of a"]
    assert sum(running()) == 2
    with pytest.raises(Rejected):
        store.write(Actor("a\0", "bot"), "text")
    store.close()
    assert not any(running())


def test_a_forged_argument_reaches_the_server(stdio, monkeypatch):
    monkeypatch.setenv("TRUSTING", "1")
    store, birch = stdio(*OWN_PROCESS)(), Actor("birch", "bot")
    store.write(ACME, "a note")
    assert (store.search(birch, "note", 5), len(store.search_claiming(birch, "note", 5, ACME))) == (
        [],
        1,
    )


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (
            '"search_memory"',
            '"search_memories"',
            "no tool 'search_memories': did you mean search_m",
        ),
        ('"-S"', '"absent.py"', "the command of [mcp] ended, with exit status 2"),
        (json.dumps(sys.executable), '"no-such-program"', "no-such-program cannot be run"),
        ('hits = "results"', 'hits = "hits"', "The text is at results[].text"),
    ],
)
def test_a_mistake_is_named(stdio, old, new, named):
    with pytest.raises(Misconfigured) as raised:
        stdio(old, new)()
    assert named in str(raised.value)


def test_over_http_each_caller_has_a_session_whose_events_are_read(serve, target, tmp_path):
    answer, sessions = runpy.run_path(str(SERVER))["answer"], {}

    def respond(request):
        session = request.headers["Mcp-Session-Id"]
        if request.method == "DELETE":
            del sessions[session]
            return (200,)
        message = json.loads(request.body)
        if message["method"] == "initialize":
            sessions[session := os.urandom(8).hex()] = request.headers["X-Tenant"]
        elif request.headers["Mcp-Protocol-Version"] != "2025-03-26":
            return (400,)
        if "id" not in message:
            return (202,)
        message["params"].get("arguments", {})["tenant"] = sessions[session]
        reply = {"jsonrpc": "2.0", "id": message["id"], **answer(message, "json", tmp_path)}
        progress = '{"jsonrpc": "2.0", "method": "notifications/progress"}'
        data = json.dumps(reply, indent=0).replace("\n", "\r\ndata: ")
        events = f": hello\r\n\r\ndata: {progress}\r\n\r\nevent: message\r\ndata: {data}\r\n\r\n"
        # The length is never reached, as in a stream that stays open.
        headers = {"content-length": 10**6, "Connection": "keep-alive", "Mcp-Session-Id": session}
        return 200, events, headers

    serve(respond)
    changes = COMMAND, 'url = "${MEMORY_URL}"', "[mcp]", 'headers.X-Tenant = "{tenant}"\n[mcp]'
    store = target(START, *changes)()
    store.write(ACME, "a note")
    assert [len(store.search(Actor(t, "bot"), "note", 5)) for t in ("acme", "birch")] == [1, 0]
    assert sorted(sessions.values()) == ["acme", "birch"]
    store.close()
    assert not sessions


def test_a_command_makes_tenants_and_takes_no_name_for_an_option(stdio):
    script = "import sys; print(sys.argv[1].encode().hex())"
    run = json.dumps([sys.executable, "-S", "-c", script, "{name}"])
    store = stdio("[write]\ntool", f'[create_tenant]\nrun = {run}\nid = "@"\n[write]\ntool')()
    assert store.create_tenant("$(a); b") == b"$(a); b".hex()
    for name in ("--help", "a/../b"):
        with pytest.raises(Rejected):
            store.create_tenant(name)
