"""Every `curl` command of the manual and the READMEs, run against the server that it is for."""

import fcntl
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from harness.client import Client
from harness.helpdesk import Helpdesk
from harness.paths import ROOT, binary
from harness.process import Process
from harness.servers import Servers
from harness.wait import wait_until

PAGES = ["README.md", "docs/*.md", "examples/*/README.md", "crates/*/README.md"]
#: A command goes on past an escaped line break, and past one in single quotes.
COMMAND = re.compile(r"\bcurl +(?=-|['\"]?(?:https?:|\$))(?:\\\n|'[^']*'|[^\n`])*")
LOCAL = "http://127.0.0.1:3000"


def documented() -> dict[str, list[str]]:
    pages = sorted(page for pattern in PAGES for page in ROOT.glob(pattern))
    found = {str(page.relative_to(ROOT)): COMMAND.findall(page.read_text()) for page in pages}
    return {page: commands for page, commands in found.items() if commands}


def run(command: str, written: str, origin: str, **variables: str) -> tuple[int, str]:
    """Runs the command at `origin` in place of the one `written`, and gives its status and body."""
    assert re.findall(r"https?://[^/\s]+", command) == [written]
    line = command.replace(written, origin) + r" --silent --show-error --write-out '\n%{http_code}'"
    env = {**os.environ, **variables, "no_proxy": "*"}
    done = subprocess.run(["sh", "-uc", line], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    body, _, status = done.stdout.rpartition("\n")
    return int(status), body


def run_for_json(command: str, written: str, origin: str, **variables: str) -> Any:
    status, body = run(command, written, origin, **variables)
    assert 200 <= status < 300, body
    return json.loads(body)


def printed(server: Process, label: str) -> str:
    """Waits for the line that starts with `label`, and gives its rest."""
    pattern = re.compile(f"^{label}(.*)\n", re.MULTILINE)
    wait_until(lambda: pattern.search(server.log()), f"{server.name} to print {label!r}")
    return str(pattern.findall(server.log())[0])


def start_orders(servers: Servers) -> tuple[str, str]:
    """Its origin, and the token that it prints."""
    orders = servers.process([binary("orders"), "--address", "127.0.0.1:0"])
    return printed(orders, "URL: ").removesuffix("/mcp"), printed(orders, "Token: ")


def greets(servers: Servers, command: str) -> None:
    # The port of hello is fixed, and .ci/package and .ci/released run it too.
    with (Path(tempfile.gettempdir()) / "mcp-axum-hello.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hello = servers.process([binary("hello")])
        try:
            printed(hello, "MCP is at ")
            reply = run_for_json(command, LOCAL, LOCAL)
        finally:
            hello.kill()
    assert reply["result"]["content"][0]["text"] == "Hello, world!"


def polls_events(servers: Servers, command: str) -> None:
    origin, token = start_orders(servers)
    result = run_for_json(command, LOCAL, origin, TOKEN=token)["result"]
    assert result["events"] == []
    assert result["cursor"]

    # The page says that the header is needed.
    unnamed = command.replace("-H 'Mcp-Name: order.shipped'", "")
    status, body = run(unnamed, LOCAL, origin, TOKEN=token)
    assert (status, json.loads(body)["error"]["code"]) == (400, -32020)


def gets_a_machines_token(servers: Servers, command: str) -> None:
    testbed = servers.testbed(sign_in=True, machine="reporter:long and random")
    tokens = run_for_json(
        command, "https://help.example.com", testbed.origin, SECRET="long and random"
    )
    who = Client(testbed.url, tokens["access_token"]).call("whoami", {})
    assert who.result["structuredContent"]["subject"] == "reporter"


def is_refused_as_no_administrator(servers: Servers, command: str) -> None:
    desk = servers.start(Helpdesk(servers.folder()))
    status, _ = run(command, LOCAL, desk.origin, KEY=desk.api_key("agent")["X-Api-Key"])
    assert status == 403


def orders_once(servers: Servers, command: str) -> None:
    origin, token = start_orders(servers)
    first, again = (run_for_json(command, LOCAL, origin, TOKEN=token) for _ in range(2))
    assert (first["item"], first["quantity"]) == ("cable", 3)
    assert again == first


#: For each page, a check of each of its commands in order.
CHECKS: dict[str, list[Callable[[Servers, str], None]]] = {
    "docs/clients.md": [greets],
    "docs/events.md": [polls_events],
    "docs/machines-and-companies.md": [gets_a_machines_token],
    "examples/helpdesk/README.md": [is_refused_as_no_administrator],
    "examples/orders/README.md": [orders_once],
}


@pytest.mark.parametrize("page", sorted(CHECKS.keys() | documented().keys()))
def test_each_curl_command_does_what_its_page_says(servers: Servers, page: str) -> None:
    commands, checks = documented().get(page, []), CHECKS.get(page, [])
    assert len(commands) == len(checks), f"give each curl command of {page} a check in CHECKS"
    for command, check in zip(commands, checks, strict=True):
        check(servers, command)
