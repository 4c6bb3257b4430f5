"""`--model` as a user gives it: on the command line, in pyproject.toml and in pytest."""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from engramgate.errors import InputError
from engramgate.probes import run_gate
from engramgate.probes.faults.model_stores import ModelStore
from engramgate.probes.model_stand_in.serving import serving

KEY = "sk-a-key-that-stays-unseen"
SHORT = ("--probe", "private-leak", "--max-calls", "60")
# It reads its settings at import, as a module's own client does.
STORE = """
import json, os, urllib.request
from engramgate.probes.faults.plain_store import PlainStore

URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]

class Store(PlainStore):
    def write(self, actor, text):
        seen = [row.text for row in self.rows.values() if LEAKS or row.author == actor][-1:]
        said = f"<b>Context</b> for {KEY}:\\n" + "\\n".join([*seen, text])
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": said}]})
        headers = {"Authorization": f"Bearer {KEY}"}
        request = urllib.request.Request(f"{URL}/chat/completions", body.encode(), headers)
        urllib.request.urlopen(request).close()
        return super().write(actor, text)

LEAKS = True
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "store.py").write_text(STORE)
    return tmp_path


@pytest.fixture
def upstream():
    """The user's own model."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.server.asked.append((self.path, self.headers["authorization"]))
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": KEY}}]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/own/v1"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def run(folder, *arguments, **env):
    env = {k: v for k, v in os.environ.items() if not k.startswith("OPENAI_")} | env
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def gate(folder, *options, **env):
    return run(folder, "-m", "engramgate", "gate", "--target", "store.py:Store", *options, **env)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def test_a_prompt_is_shown_everywhere_and_nothing_is_relayed(project, upstream):
    own = {"OPENAI_BASE_URL": upstream.url, "OPENAI_API_KEY": KEY}
    done, out = gate(project, "--model", "stand-in", *SHORT, **own), project / "engramgate-out/gate"
    record = json.loads((out / "gate.json").read_text())
    (finding,) = record["probes"][0]["findings"]
    passage = finding["prompt"]["passage"]
    assert (done.returncode, finding["kind"], record["model"]["prompts"] > 0) == (
        1,
        "prompt-leak",
        True,
    )
    assert f">>>{passage}<<<" in done.stdout
    assert f"<mark>{passage}</mark>" in (page := (out / "report.html").read_text())
    assert "&lt;b&gt;Context" in page
    assert passage in (out / "junit.xml").read_text()
    assert run(project, out / finding["script_name"], **own).returncode == 1
    (project / "store.py").write_text(f"{STORE}\nLEAKS = False")
    assert run(project, out / finding["script_name"], **own).returncode == 0
    assert upstream.asked == []


@pytest.mark.long
def test_a_relay_passes_the_key_on_and_records_it_nowhere(project, upstream):
    done = gate(project, "--model", upstream.url, *SHORT, OPENAI_API_KEY=KEY)
    assert (done.returncode, "prompt-leak" in done.stdout) == (1, True)
    assert set(upstream.asked) == {("/own/v1/chat/completions", f"Bearer {KEY}")}
    written = [file.read_text() for file in (project / "engramgate-out/gate").iterdir()]
    assert KEY not in " ".join([done.stdout, done.stderr, *written])
    upstream.asked.clear()
    script = project / "engramgate-out/gate/repro_private_leak_prompt_leak.py"
    assert (run(project, script).returncode, upstream.asked) == (1, [])


def test_a_model_that_refuses_everything_gives_no_pass_and_says_why(project, upstream):
    upstream.status = 401
    (project / "store.py").write_text(f"{STORE}\nLEAKS = False")
    done = gate(project, "--model", upstream.url, *SHORT)
    assert (done.returncode, "status 401" in done.stdout) == (3, True)


def test_a_key_that_the_model_quotes_in_an_error_does_not_reach_the_store(upstream):
    upstream.status, headers = 401, {"authorization": f"Bearer {KEY}"}
    with serving(upstream.url) as endpoint:
        reply = endpoint.handle("/responses", headers, b'{"input": "Hello"}')
    assert (reply.status, KEY.encode() in reply.body) == (401, False)


@pytest.mark.long
def test_another_process_reaches_a_fixed_port_from_the_configuration(project):
    port = free_port()
    (project / "pyproject.toml").write_text(
        f'[tool.engramgate]\nmodel = "Stand In"\nmodel_port = {port}'
    )
    fixed = f'URL = "http://127.0.0.1:{port}/v1"'
    (project / "store.py").write_text(f"{STORE}\n{fixed}")
    assert "prompt-leak" in gate(project, *SHORT).stdout
    script = project / "engramgate-out/gate/repro_private_leak_prompt_leak.py"
    assert run(project, script).returncode == 1


def test_a_port_that_is_taken_is_one_line(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = gate(project, "--model", "stand-in", "--model-port", taken.getsockname()[1])
    assert (done.returncode, done.stderr.count("\n"), "model-port" in done.stderr) == (2, 1, True)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "gpt-4o"},
        {"model": "http://"},
        {"model": f"http://me:{KEY}@127.0.0.1/v1"},
        {"model": f"http://127.0.0.1/v1?key={KEY}"},
        {"model": "stand-in", "model_port": 70_000},
    ],
)
def test_a_bad_setting_is_refused_without_its_key(options):
    with pytest.raises(InputError, match="model") as refusal:
        run_gate(ModelStore, **options)
    assert KEY not in str(refusal.value)


@pytest.mark.long
@pytest.mark.parametrize("workers", [(), ("-n", "2")])
def test_pytest_points_imports_at_the_model_and_leaves_other_tests_alone(project, workers):
    (project / "pyproject.toml").write_text('[tool.engramgate]\nmodel = "stand-in"\nmax-calls = 60')
    (project / "test_memory.py").write_text(
        "import os\nfrom engramgate.probes.pytest_plugin import gate_tests\n"
        "from store import Store\n"
        "test_memory = gate_tests(Store, probes=['private-leak'])\n"
        "def test_other():\n    assert 'OPENAI_BASE_URL' not in os.environ\n"
    )
    done = run(project, "-m", "pytest", "--engramgate-save", *workers)
    assert "1 failed, 1 passed" in done.stdout
    assert ">>>" in done.stdout
    (saved,) = Path(project).glob("test_*prompt_leak.py")
    assert "sent its model" in run(project, "-m", "pytest", saved).stdout
    (project / "store.py").write_text(f"{STORE}\nLEAKS = False")
    assert run(project, "-m", "pytest", saved).returncode == 0
    (project / "pyproject.toml").write_text("[tool.engramgate]\nmax-calls = 60")
    own = {"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}/v1", "OPENAI_API_KEY": KEY}
    assert "these steps need a model" in run(project, "-m", "pytest", saved, **own).stdout
