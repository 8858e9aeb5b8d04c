"""Subscribers to the testbed's `deposit.made`, as careful clients run them."""

import base64
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import httpx

from harness.client import Client
from harness.paths import program
from harness.ports import free_port, is_listening
from harness.reply import Json
from harness.scripts import CLIENTS
from harness.servers import Servers

EVENT = {"name": "deposit.made"}


def poll(client: Client, cursor: str | None = None) -> Json:
    return client.request("events/poll", {**EVENT, "cursor": cursor}).result


def amounts(events: list[Json]) -> list[int]:
    return [event["data"]["amount"] for event in events]


class Follower:
    """Keeps its cursor through broken connections, and drops no duplicate. A gap is kept too."""

    def __init__(self, client: Client, cursor: str, *, streams: bool) -> None:
        self.events: list[Json] = []
        self.gaps = self.connections = 0
        self._client, self._cursor = client, cursor
        self._stopped = threading.Event()
        step = self._stream if streams else self._poll
        self._thread = threading.Thread(target=self._run, args=[step], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self, step: Callable[[], None]) -> None:
        while not self._stopped.is_set():
            with suppress(httpx.TransportError):
                step()
            time.sleep(0.05)

    def _take(self, position: Json, events: list[Json]) -> None:
        self.events += events
        self.gaps += position.get("truncated", False)
        self._cursor = position.get("cursor", self._cursor)

    def _poll(self) -> None:
        for message in self._client.request("events/poll", self._params()).messages:
            result = message.get("result", {})
            self._take(result, result.get("events", []))

    def _stream(self) -> None:
        with self._client.open("events/stream", self._params()) as stream:
            self.connections += 1
            for event in stream:
                params = (event.message or {}).get("params", {})
                self._take(params, [params] if "eventId" in params else [])
                if self._stopped.is_set():
                    return

    def _params(self) -> Json:
        return {**EVENT, "cursor": self._cursor, "heartbeatMs": 200}


class Receiver:
    """A process that verifies deliveries with the Standard Webhooks library."""

    def __init__(self, servers: Servers) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/"
        self.secret = new_secret()
        command = [program("node"), str(CLIENTS / "webhook_receiver.mjs"), str(port), self.secret]
        servers.process(command, ready=lambda: is_listening(port))

    def subscribe(self, client: Client, secret: str | None = None) -> Json:
        delivery = {"mode": "webhook", "url": self.url, "secret": secret or self.secret}
        return client.request("events/subscribe", {**EVENT, "delivery": delivery}).result

    def received(self) -> list[Json]:
        return list(httpx.get(self.url, timeout=60, trust_env=False).json())

    def messages(self) -> list[Json]:
        """What it has received, without the repeats of a `webhook-id`."""
        return list({each.get("webhookId"): each for each in self.received()}.values())


def new_secret() -> str:
    return "whsec_" + base64.b64encode(os.urandom(32)).decode()
