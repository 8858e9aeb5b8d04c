"""A bare client for the 2025 revisions, which can send each request to a different instance."""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from harness.reply import Json, Reply


class Session:
    def __init__(self, url: str, token: str) -> None:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        # Loading the default certificates takes longer than a session does.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._http = httpx.Client(timeout=60, limits=limits, verify=verify, trust_env=False)
        self.headers = {
            "Accept": "application/json, text/event-stream",
            "Authorization": f"Bearer {token}",
        }
        params = {
            "protocolVersion": "2025-11-25",
            "capabilities": {"elicitation": {}},
            "clientInfo": {"name": "system-tests", "version": "1"},
        }
        reply = self.post(url, id=0, method="initialize", params=params)
        self.headers["Mcp-Session-Id"] = reply.headers["mcp-session-id"]

    @contextmanager
    def open(
        self, verb: str, url: str, message: Json | None = None, after: str | None = None
    ) -> Iterator[Reply]:
        """Gives the reply once its headers arrive. `after` is the id of an event to resume from."""
        headers = self.headers | ({"Last-Event-ID": after} if after else {})
        body = message and {"jsonrpc": "2.0", **message}
        with self._http.stream(verb, url, json=body, headers=headers) as response:
            yield Reply(response, time.monotonic())

    def post(self, url: str, **message: object) -> Reply:
        with self.open("POST", url, message) as reply:
            return reply.finish()


def last_event_id(reply: Reply) -> str:
    ids = re.findall(r"(?m)^id: (.*)$", "\n".join(event.text for event in reply.events))
    return str(ids[-1])
