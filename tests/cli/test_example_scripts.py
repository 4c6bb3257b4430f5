"""The scripts in examples/store_commands run as they are written."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "examples/store_commands"

pytestmark = pytest.mark.long


@pytest.fixture
def output_of(tmp_path):
    def run(name):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with subprocess.Popen(
            ["sh", SCRIPTS / name],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as shell:
            try:
                output, _ = shell.communicate(timeout=300)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        assert shell.returncode == 0, output
        return output

    return run


def test_two_tenants_share_one_store(output_of):
    output = output_of("one_store.sh")
    assert "buyer of globex cited" in output
    assert re.search(r"  cited \w+  principal of acme", output)
    assert "two million" not in output
    assert "| Cite your sources." in output
    assert "not-a-real-token" not in output


def test_a_tenant_cites_a_peers(output_of):
    output = output_of("peers.sh")
    assert "acme at the peer north" in output
    assert "principal of globex at the peer south cited" in output


def test_a_witness_cosigns(output_of):
    output = output_of("witness.sh")
    assert [each for each in ("were cosigned by", "size 1", "Rotated") if each not in output] == []
