"""Runs the official conformance suite and reads its reports.

The suite's exit status ignores warnings and unscored scenarios, so only the reports count.
"""

import json
import re
import subprocess
from pathlib import Path

from harness.reply import Json
from harness.scripts import npm_command

#: The checks of each scenario, by its name.
Report = dict[str, list[Json]]


def run_conformance(url: str, revision: str, folder: Path, only: str | None = None) -> Report:
    """Runs `only` one server scenario, or all of a revision's. `folder` must be empty."""
    # An extension belongs to no revision, so its scenarios run only with `--force`.
    chosen = ["--scenario", only, "--force", "--spec-version"] if only else ["--requirements"]
    options = ["--url", url, *chosen, revision, "--output-dir", str(folder)]
    subprocess.run([npm_command("conformance"), "server", *options], timeout=280)
    return {
        re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", path.parent.name): json.loads(path.read_text())
        for path in folder.glob("*/checks.json")
    }


def problems(checks: list[Json]) -> list[str]:
    """Why a scenario did not pass cleanly. A skipped check is a problem too."""
    found = [
        f"{check['status']} {check['id']}: {check.get('errorMessage') or check['description']}"
        for check in checks
        if check["status"] not in ("SUCCESS", "INFO")
    ]
    passed = any(check["status"] == "SUCCESS" for check in checks)
    return found if found or passed else ["no check passed"]
