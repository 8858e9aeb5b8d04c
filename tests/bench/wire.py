"""Requests as the bytes that every server is sent."""

import itertools
import json
import re
import socket
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from http.client import HTTPMessage, HTTPResponse
from typing import Self

from harness.client import NAMED_BY, REVISION
from harness.reply import Json

OLDER = "2025-06-18"
CLIENT = {"name": "bench", "version": "1"}


@dataclass(frozen=True)
class Request:
    port: int
    path: str
    #: Empty for none.
    token: str
    method: str
    params: Json
    revision: str = REVISION
    headers: Mapping[str, str] = field(default_factory=dict)
    #: Those that a 2026 request carries.
    capabilities: Json = field(default_factory=dict)
    #: Whether other characters are escaped, as Python does, or sent as UTF-8, as JavaScript does.
    ascii: bool = True
    id: int = 1

    def to(self, port: int, path: str) -> Self:
        return replace(self, port=port, path=path)

    def encode(self) -> bytes:
        params, headers = dict(self.params), {"MCP-Protocol-Version": self.revision}
        if self.revision == REVISION:
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": REVISION,
                "io.modelcontextprotocol/clientInfo": CLIENT,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
            headers["Mcp-Method"] = self.method
            if self.method in NAMED_BY:
                headers["Mcp-Name"] = params[NAMED_BY[self.method]]
        id = {} if self.method.startswith("notifications/") else {"id": self.id}
        message = {"jsonrpc": "2.0", **id, "method": self.method, "params": params}
        body = json.dumps(message, separators=(",", ":"), ensure_ascii=self.ascii).encode()
        head = [
            f"POST {self.path} HTTP/1.1",
            f"Host: 127.0.0.1:{self.port}",
            *([f"Authorization: Bearer {self.token}"] if self.token else []),
            "Content-Type: application/json",
            "Accept: application/json, text/event-stream",
            *(f"{name}: {value}" for name, value in {**headers, **self.headers}.items()),
            f"Content-Length: {len(body)}",
        ]
        return "\r\n".join([*head, "", ""]).encode() + body

    def initialized(self, *, session: bool) -> Self:
        """Makes an editor's handshake, and gives the request as that 2025 client would send it."""
        capabilities = {"elicitation": {}, "roots": {"listChanged": True}}
        params = {"protocolVersion": OLDER, "capabilities": capabilities, "clientInfo": CLIENT}
        older = replace(self, revision=OLDER)
        with Connection(self.port) as connection:
            headers, body = connection.exchange(replace(older, method="initialize", params=params))
            require(OLDER.encode() in body and ("Mcp-Session-Id" in headers) == session, body)
            if session:
                older = replace(older, headers={"Mcp-Session-Id": headers["Mcp-Session-Id"]})
            connection.exchange(replace(older, method="notifications/initialized", params={}), 202)
        return older

    def send(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(self.encode())
        return connection

    def fetch(self) -> bytes:
        """The body of a reply that must be a 200."""
        with Connection(self.port) as connection:
            return connection.exchange(self)[1]


class Connection(AbstractContextManager["Connection"]):
    """Stays open between requests."""

    #: A session's calls need different ids, on whichever connection.
    _ids = itertools.count(2)

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def exchange(self, request: Request, status: int = 200) -> tuple[HTTPMessage, bytes]:
        self._socket.sendall(request.encode())
        with HTTPResponse(self._socket) as response:
            response.begin()
            body = response.read()
        require(response.status == status, (request.path, response.status, body))
        return response.headers, body

    def messages(self, request: Request) -> list[Json]:
        """Those of a JSON or SSE reply."""
        headers, body = self.exchange(replace(request, id=next(self._ids)))
        is_stream = headers.get_content_type() == "text/event-stream"
        texts = re.findall(rb"(?m)^data: ?(\S.*)$", body) if is_stream else [body]
        return [json.loads(text) for text in texts]

    def result(self, request: Request) -> Json:
        last = self.messages(request)[-1]
        require("result" in last and not last["result"].get("isError"), last)
        return dict(last["result"])


def require(condition: bool, reply: object) -> None:
    if not condition:
        raise RuntimeError(f"the reply is wrong: {reply!r:.1000}")


def call(name: str, **arguments: object) -> dict[str, object]:
    return {"name": name, "arguments": arguments}


def prose(size: int) -> str:
    """Text with a line break, which JSON escapes, about every 80 bytes."""
    line = "The order was packed on Monday and left the warehouse early on the next morning.\n"
    return (line * (size // len(line) + 1))[:size]


def read_until(connection: socket.socket, marker: bytes) -> None:
    received = b""
    while marker not in received:
        if not (more := connection.recv(65536)):
            raise RuntimeError(f"the stream ended before {marker!r}: {received[:500]!r}")
        received += more
