"""examples/memory/postgres.sh and then two servers, in processes of their own."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.long
EXAMPLE = Path(__file__).parents[2] / "examples/memory/postgres.sh"


def call(url, token, tool, **arguments):
    request = {"name": tool, "arguments": arguments}
    return httpx.post(
        url,
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": request},
        headers={"authorization": f"Bearer {token}", "accept": "application/json"},
        timeout=60,
        trust_env=False,
    )


def test_from_an_empty_database_to_two_servers(postgres, engramgate, tmp_path):
    with postgres.start() as server, ExitStack() as stack:
        url, said = postgres.url_of(server.dsn), []
        environment = os.environ | {"ENGRAMGATE_OPERATOR_KEY": "operator.key"}

        def run(*arguments, status=0):
            done = engramgate(*arguments, env=environment)
            said.append(done.stdout + done.stderr)
            assert done.returncode == status, said[-1]
            return done.stdout

        def serve():
            command = [sys.executable, "-m", "engramgate", "serve", url, "--http", "--port", "0"]
            options = {"cwd": tmp_path, "env": environment, "text": True}
            process = stack.enter_context(subprocess.Popen(command, stderr=-1, **options))
            stack.callback(process.terminate)
            return process

        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
        example = subprocess.run(
            ["sh", EXAMPLE, url], cwd=tmp_path, env=os.environ | path, capture_output=True
        )
        said.append((example.stdout + example.stderr).decode())
        assert example.returncode == 0 and example.stdout.endswith(b"\nacme\n"), said[-1]
        token = (tmp_path / "acme.token").read_text().strip()
        servers = [serve(), serve()]
        one, other = (re.search(r"http://\S+", each.stderr.readline())[0] for each in servers)
        assert call(one, token, "store_fact", key="plan", text="zebra").is_success
        assert call(other, token, "store_fact", key="plan2", text="yak").is_success
        assert "zebra" in call(other, token, "get_fact", key="plan").text

        run("export", url, "acme", "--out", "bundle")
        run("verify", "bundle", "--key", "operator.vkey")
        run("store", "backup", url, "copy")
        assert len(json.loads(run("token", "list", "copy", "--json"))["tokens"]) == 1
        run("store", "delete-fact", url, "plan2", "--key", "acme.key")
        assert "dead rows" in said[-1]
        assert "write-ahead log" in run("store", "compact", url)
        run("patterns", url)
        for misplaced in (("store", "tenants", "copy", url), ("verify", url, "--key", url)):
            run(*misplaced, status=2)

        server.kill()
        assert call(one, token, "get_fact", key="plan").status_code == 503
        run("store", "tenants", url, status=2)
        server.start()
        assert "zebra" in call(one, token, "get_fact", key="plan").text
        run("token", "revoke", url, run("token", "list", url).split()[0])
        assert call(other, token, "get_fact", key="plan").status_code == 401
        for each in servers:
            each.terminate()
            said.append(each.stderr.read())
    assert server.password not in "".join(said) and "Traceback" not in "".join(said)
