"""docs/reference/mcp.md, followed as written."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import StdioServerParameters
from mcp.client.oauth import BearerAuth

from engramgate.substrate import HashingEmbedder, Substrate

PAGE = (Path(__file__).parents[2] / "docs/reference/mcp.md").read_text(encoding="utf-8")
PROGRAM = str(Path(sys.executable).with_name("engramgate"))


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1]


def test_the_table_has_every_tool(team, as_agent):
    ada = as_agent(team.ada)
    served = {tool.name for tool in ada.portal.call(ada.client.list_tools).tools}
    table = "".join(re.findall(r"^\|.*", PAGE, re.M))
    assert set(re.findall(r"`(\w+)`", table)) == served


@pytest.mark.long
def test_what_is_stored_over_stdio_is_read_over_http(tmp_path, connect):
    with Substrate(tmp_path / "memory", embedder=HashingEmbedder()) as store:
        store.create_tenant("acme").save_key(tmp_path / "acme.key")
    arguments = json.loads(block("json"))["mcpServers"]["memory"]["args"]
    arguments = [each.replace("/path/to", str(tmp_path)) for each in arguments]
    connect(StdioServerParameters(command=PROGRAM, args=arguments))(
        "store_fact", key="plan", text="zebra"
    )

    lines = block("sh").splitlines()
    add, serve = ([PROGRAM, *shlex.split(line, comments=True)[1:]] for line in lines)
    token = subprocess.check_output(add, cwd=tmp_path, text=True).strip()
    options = {"cwd": tmp_path, "text": True, "stderr": subprocess.PIPE}
    with subprocess.Popen([*serve, "--port", "0"], **options) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            found = connect(url, auth=BearerAuth(token))("get_fact", key="plan")
        finally:
            server.terminate()
    assert found["hit"]["text"] == "zebra"
