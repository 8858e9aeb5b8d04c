"""Skills and Apps, as the official conformance suite and Inspector see them."""

import base64
import json
import os
import subprocess
from urllib.parse import urlencode

import pytest

from harness.conformance import problems, run_conformance
from harness.paths import binary, program
from harness.ports import free_port, is_listening
from harness.scripts import npm_command, run_node


@pytest.fixture(scope="module")
def testbed(module_servers):
    return module_servers.testbed()


@pytest.mark.parametrize("part", ["enumeration", "manifest", "directory"])
def test_a_skills_scenario_passes(testbed, part, tmp_path):
    scenario = f"sep-2640-skills-{part}"
    report = run_conformance(testbed.url, "2026-07-28", tmp_path, scenario)
    assert problems(report[scenario]) == []


def test_inspector_verifies_each_digest_and_front_matter(testbed, tmp_path):
    command = [npm_command("mcp-inspector"), "--cli", testbed.url, "--protocol-era", "modern"]
    command += ["--method", "skills/list", "--verify"]
    env = {**os.environ, "HOME": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skill://billing/refunds/templates/reply.md" in done.stdout


def test_inspector_renders_the_example_app(servers, tmp_path):
    port, page_port, token = free_port(), free_port(), "system-tests"
    servers.process([binary("mcp-app"), f"127.0.0.1:{port}"], ready=lambda: is_listening(port))
    env = {
        "HOME": str(tmp_path),
        "HOST": "127.0.0.1",
        "CLIENT_PORT": str(page_port),
        "MCP_SANDBOX_PORT": str(free_port()),
        "MCP_APP_ORIGIN_PORT": str(free_port()),
        "MCP_AUTO_OPEN_ENABLED": "false",
        "MCP_INSPECTOR_API_TOKEN": token,
        "MCP_INSPECTOR_SECRET_STORE": "file",
    }
    command = [npm_command("mcp-inspector"), "--web"]
    servers.process(command, env=env, ready=lambda: is_listening(page_port))

    arguments = json.dumps({"text": "To <b>be</b> to"}).encode()
    query = {
        "serverUrl": f"http://127.0.0.1:{port}/mcp",
        "autoConnect": token,
        "openApp": "count_words",
        "appArgs": base64.urlsafe_b64encode(arguments).decode().rstrip("="),
        "autoOpen": token,
    }
    link = f"http://127.0.0.1:{page_port}/?{urlencode(query)}"
    rows = run_node("inspector_app.mjs", program("chromium"), link)
    assert rows == [["to", "2"], ["<b>be</b>", "1"]]
