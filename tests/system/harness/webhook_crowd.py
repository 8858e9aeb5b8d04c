"""Thousands of webhook subscriptions, and a receiver that can keep up with them or misbehave."""

import asyncio
import json
import re
import ssl
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness.client import Client
from harness.events import EVENT, new_secret
from harness.ports import free_port
from harness.reply import Reply
from harness.testbed import Testbed

PER_USER = 32


class Sink:
    """Echoes challenges. It answers a user's events with 200, or as `faults` says for that user."""

    def __init__(self, tls: tuple[Path, Path] | None = None) -> None:
        self._port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._port}"
        #: By user: `500`, `hang` or `reset`.
        self.faults: dict[str, str] = {}
        self.attempts: Counter[str] = Counter()
        self.accepted: dict[str, set[str]] = {}
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if self._tls and tls:
            self._tls.load_cert_chain(*tls)
        self._ready, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        self._ready.wait()

    def count(self, user: str) -> int:
        """The messages that it has accepted for a user, without repeats."""
        return len(self.accepted.get(user, ()))

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    async def _serve(self) -> None:
        server = await asyncio.start_server(
            self._answer, "127.0.0.1", self._port, ssl=self._tls, backlog=4096
        )
        self._ready.set()
        await asyncio.to_thread(self._stopped.wait)
        server.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            headers = dict(re.findall(r"(?m)^([\w-]+): (.*)\r", head))
            body = json.loads(await reader.readexactly(int(headers["content-length"])))
            user, fault = head.split()[1][1:].partition("?")[0], None
            if "challenge" not in body:
                self.attempts[user] += 1
                if not (fault := self.faults.get(user)):
                    self.accepted.setdefault(user, set()).add(headers["webhook-id"])
            if fault == "hang":
                await reader.read()
            elif fault != "reset":
                echo = json.dumps({"challenge": body.get("challenge")})
                reply = f"HTTP/1.1 {fault or 200} X\r\nContent-Length: {len(echo)}\r\n\r\n{echo}"
                writer.write(reply.encode())
        writer.close()


def client_of(testbed: Testbed, user: str) -> Client:
    """For a testbed with `api_keys`."""
    return Client(testbed.url, headers={"X-Api-Key": user})


def subscribe(client: Client, url: str, account: str) -> Reply:
    delivery = {"mode": "webhook", "url": url, "secret": new_secret()}
    params = {**EVENT, "arguments": {"account": account}, "delivery": delivery}
    return client.request("events/subscribe", params)


def subscribe_crowd(testbed: Testbed, sink: Sink, count: int) -> list[str]:
    """Gives the users. Each follows the accounts `0` to `31`, with one subscription for each."""

    def subscribe_user(first: int) -> str:
        user = f"user-{first // PER_USER}"
        client = client_of(testbed, user)
        for account in range(min(PER_USER, count - first)):
            assert subscribe(client, f"{sink.url}/{user}", str(account)).result["id"]
        return user

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(subscribe_user, range(0, count, PER_USER)))


def delivered_by(*instances: Testbed) -> int:
    """How many subscriptions these instances have taken up."""
    pages = "".join(each.get("/metrics").text for each in instances)
    return sum(map(int, re.findall(r"(?m)^mcp_server_webhooks_subscriptions (\d+)", pages)))
