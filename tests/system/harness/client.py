"""A bare client for revision 2026-07-28, which shows what is on the wire."""

import base64
import itertools
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import httpx

from harness.reply import Json, Reply

REVISION = "2026-07-28"
#: The member of `params` that `Mcp-Name` mirrors.
NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
    "events/poll": "name",
    "events/stream": "name",
    "events/subscribe": "name",
    "events/unsubscribe": "name",
}


class Client:
    """Safe to share among threads. Each request has a connection of its own, except on HTTP/2."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        capabilities: Json | None = None,
        headers: Mapping[str, str] | None = None,
        http2: bool = False,
        verify: ssl.SSLContext | None = None,
        timeout: float = 60,
    ) -> None:
        self.url = url
        self.capabilities = capabilities or {}
        self._ids = itertools.count(1)
        self._http = httpx.Client(
            headers={
                "Accept": "application/json, text/event-stream",
                **({"Authorization": f"Bearer {token}"} if token else {}),
                **(headers or {}),
            },
            http1=not http2,
            http2=http2,
            verify=verify or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            timeout=timeout,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            trust_env=False,
        )

    @contextmanager
    def open(
        self,
        method: str,
        params: Json | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Iterator[Reply]:
        """Gives the reply once its headers arrive. Leaving the block drops what is unread."""
        params = dict(params or {})
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientInfo": {"name": "system-tests", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            **params.get("_meta", {}),
        }
        mirrored = httpx.Headers({"MCP-Protocol-Version": REVISION, "Mcp-Method": method})
        if NAMED_BY.get(method) in params:
            mirrored["Mcp-Name"] = header_value(params[NAMED_BY[method]])
        mirrored.update(headers or {})
        body = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        sent_at = time.monotonic()
        with self._http.stream(
            "POST", self.url, json=body, headers=mirrored, timeout=timeout or self._http.timeout
        ) as response:
            yield Reply(response, sent_at)

    def request(
        self, method: str, params: Json | None = None, *, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """Reads the whole reply."""
        with self.open(method, params, headers=headers) as reply:
            return reply.finish()

    def call(self, name: str, arguments: Json | None = None, **params: object) -> Reply:
        """Calls a tool and reads the whole reply. `params` are as for `tool_call`."""
        return self.request("tools/call", tool_call(name, arguments, **params))

    def abandon(self, method: str, params: Json, after: float) -> None:
        """Hangs up at the first event or silence that ends `after` seconds or more from now."""
        with suppress(httpx.TimeoutException), self.open(method, params, timeout=after) as reply:
            next((event for event in reply if event.at >= after), None)

    def close(self) -> None:
        self._http.close()


def tool_call(name: str, arguments: Json | None = None, **params: object) -> Json:
    """The `params` of `tools/call`. `progress=True` asks for progress; the rest are passed on."""
    meta = {"progressToken": "progress"} if params.pop("progress", False) else {}
    return {"name": name, "arguments": arguments or {}, "_meta": meta, **params}


def header_value(text: str) -> str:
    """Text as a mirrored header carries it."""
    plain = re.fullmatch(r"[ -~]*", text) and text == text.strip()
    if plain and not re.fullmatch(r"=\?base64\?.*\?=", text):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
