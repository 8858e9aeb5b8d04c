"""Callers who misbehave, for the benchmark and the soak."""

import itertools
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from http.client import HTTPException, HTTPResponse

from wire import Request, call

MIB = 1 << 20
LISTEN = "subscriptions/listen"


@dataclass(frozen=True)
class Abuse:
    """Each connection sends a request, reads the start of the reply, and does so again."""

    requests: Callable[[Request], Iterator[bytes]]
    connections: int
    #: Whether a connection that was served stays open and unused.
    holds: bool = False
    on_postgres: bool = False
    #: Whether the quiet caller deposits. Otherwise it calls `echo`.
    quiet_deposits: bool = False


def same(method: str, params: Mapping[str, object]) -> Callable[[Request], Iterator[bytes]]:
    return lambda base: itertools.repeat(replace(base, method=method, params=dict(params)).encode())


def keyed(tool: str, **arguments: object) -> Callable[[Request], Iterator[bytes]]:
    """Calls in which each `UNIQUE` is new."""

    def requests(base: Request) -> Iterator[bytes]:
        marker = "UNIQUE".ljust(32, "-")
        filled = {name: marker if value == "UNIQUE" else value for name, value in arguments.items()}
        raw = replace(base, params=call(tool, idempotency_key=marker, **filled)).encode()
        return (raw.replace(marker.encode(), uuid.uuid4().hex.encode()) for _ in itertools.count())

    return requests


def malformed(base: Request) -> Iterator[bytes]:
    whole = replace(base, params=call("echo", text=[0] * 50_000)).encode()
    return itertools.repeat(whole[:-1] + b"]")


def without_token(_: Request) -> Iterator[bytes]:
    return itertools.repeat(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")


def notes(count: int, length: int) -> dict[str, object]:
    uris = [f"test://notes/{n}".ljust(length, "x") for n in range(count)]
    return {"notifications": {"resourceSubscriptions": uris}}


def abuses() -> dict[str, Abuse]:
    nested = call("shapes", extra=[{"a": {"a": {"a": 0}}}] * 200_000)
    slow = keyed("deposit", account="UNIQUE", amount=1, delay_ms=500)
    return {
        "4 MiB of tiny nested values": Abuse(same("tools/call", nested), 4),
        "Results of 2 MiB, stored": Abuse(keyed("keep", text="x" * 2 * MIB), 4),
        "128 calls of 3.9 MB, stored": Abuse(
            keyed("keep", text="x" * 3_900_000), 128, on_postgres=True
        ),
        "128 slow transactions": Abuse(slow, 128, on_postgres=True, quiet_deposits=True),
        "64 subscriptions with long URIs": Abuse(same(LISTEN, notes(1000, 4000)), 64, holds=True),
        "Malformed requests": Abuse(malformed, 4),
        "Listens with 1,024 URIs": Abuse(same(LISTEN, notes(1024, 0)), 4),
        "Idle connections at the cap": Abuse(without_token, 1500, holds=True),
    }


@contextmanager
def abusing(abuse: Abuse, base: Request) -> Iterator[None]:
    stop, waiting = threading.Event(), set[socket.socket]()

    def exchange(request: bytes) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", base.port), timeout=30)
        waiting.add(connection)
        with suppress(OSError, HTTPException):
            connection.sendall(request)
            HTTPResponse(connection).begin()
        waiting.remove(connection)
        return connection

    def repeat() -> None:
        for request in abuse.requests(base):
            if stop.is_set():
                return
            exchange(request).close()

    with ExitStack() as held, ThreadPoolExecutor(abuse.connections) as pool:
        held.callback(stop.set)
        if abuse.holds:
            for request in itertools.islice(abuse.requests(base), abuse.connections):
                held.enter_context(exchange(request))
        senders = [] if abuse.holds else [pool.submit(repeat) for _ in range(abuse.connections)]
        try:
            time.sleep(1)
            yield
        finally:
            stop.set()
            for connection in waiting.copy():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        for sender in senders:
            sender.result()
