"""Runs the scripts in `clients/`, and the commands of npm packages."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.paths import SYSTEM, TOOLS, program

CLIENTS = SYSTEM / "clients"


def run_node(script: str, *arguments: str, timeout: float = 180) -> Any:
    """Runs `clients/SCRIPT` and returns the JSON that it prints."""
    return _json_output([program("node"), CLIENTS / script, *arguments], timeout)


def run_python(script: str, *arguments: str, mcp1: bool = False, timeout: float = 180) -> Any:
    """The same for Python. With `mcp1`, the script imports `mcp` 1.x."""
    python = TOOLS / "python-mcp1/bin/python" if mcp1 else sys.executable
    return _json_output([python, CLIENTS / script, *arguments], timeout)


def run_python_quic(script: str, *arguments: str, timeout: float = 180) -> Any:
    """The same, for a script that imports `aioquic`."""
    return _json_output([TOOLS / "python-quic/bin/python", CLIENTS / script, *arguments], timeout)


def npm_command(name: str) -> Path:
    """A command of a package in `package.json`, such as `conformance` or `mcp-inspector`."""
    return SYSTEM / "node_modules/.bin" / name


def _json_output(command: Sequence[str | Path], timeout: float) -> Any:
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    if done.returncode != 0:
        raise AssertionError(
            f"{command[1]} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
        )
    return json.loads(done.stdout)
