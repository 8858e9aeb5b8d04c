"""The Temporal example, against Temporal's development server."""

import json
import subprocess
import sys

from harness.client import Client
from harness.ledger import await_task, get_task, start_task, text_of, unique
from harness.paths import ROOT, binary, program
from harness.ports import free_port, is_listening
from harness.site import CAPABILITIES
from harness.wait import wait_until


def test_a_workflow_finishes_its_task_through_a_crash_and_stops_when_it_is_cancelled(servers):
    grpc, http, public, private = (free_port() for _ in range(4))
    env = {
        "TEMPORAL_ADDRESS": f"127.0.0.1:{grpc}",
        "TEMPORAL_HTTP": f"http://127.0.0.1:{http}",
        "ADDR": f"127.0.0.1:{public}",
        "CALLBACK_ADDR": f"127.0.0.1:{private}",
    }

    def temporal(*words):
        command = [program("temporal"), *words, "--address", env["TEMPORAL_ADDRESS"], "-o", "json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=90)

    options = f"--headless --ip 127.0.0.1 --port {grpc} --http-port {http}".split()
    servers.process(
        [program("temporal"), "server", "start-dev", *options],
        ready=lambda: temporal("workflow", "list").returncode == 0,
    )
    servers.process([sys.executable, ROOT / "examples/temporal/worker.py"], env=env)
    app = servers.process([binary("temporal-reports")], env=env, ready=lambda: is_listening(public))
    client = Client(f"http://{env['ADDR']}/mcp", capabilities=CAPABILITIES)

    def start(chapters):
        return start_task(
            client, "write_report", {"chapters": chapters, "idempotency_key": unique()}
        )

    task, unwanted = start(4), start(250)
    wait_until(lambda: "chapter" in get_task(client, task).get("statusMessage", ""), "a report")
    app.kill()
    app.start()
    client.request("tasks/cancel", {"taskId": unwanted})
    assert text_of(await_task(client, task)["result"]) == "The report has 4 chapters."
    assert (
        json.loads(temporal("workflow", "result", "-w", unwanted).stdout)["result"] == "abandoned"
    )

    waited = Client(client.url).call("write_report", {"chapters": 1, "idempotency_key": unique()})
    assert text_of(waited.result) == "The report has 1 chapters."
