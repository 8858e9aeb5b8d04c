"""New idempotent deposits on each database driver, beside their SQL from a bare handler."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace

from harness.postgres import Postgres
from lab import OURS, Lab, Server
from table import Table
from wire import Request
from writes import COUNT, SILENT, check_balance, deposits

DRIVERS = ["sqlx-0.9", "sqlx-0.8", "sea-orm", "diesel-async", "tokio-postgres"]
PATHS = {"floor": "/floor/deposit", OURS: "/mcp"}
FLOOR_TABLE = """CREATE TABLE floor_records (key bytea PRIMARY KEY, version bigint NOT NULL,
    expires_at_ms bigint NOT NULL, value bytea NOT NULL);
    CREATE INDEX ON floor_records (expires_at_ms)"""


def drivers(lab: Lab) -> Table:
    table = Table("New deposits on PostgreSQL, beside their SQL alone", "a second", "floor")
    postgres = Postgres(fsync=True)
    try:
        postgres.start()
        for _ in range(lab.rounds):
            for driver in filter(lab.wants, DRIVERS):
                for name, path in PATHS.items():
                    server, requests = start(lab, postgres, driver, path, postgres.port)
                    started = time.monotonic()
                    lab.pace(requests, COUNT, "balance")
                    table.add(driver, name, COUNT / (time.monotonic() - started))
                    check_balance(lab, server)
                    lab.stop_servers()
    finally:
        postgres.remove()
    return table


def round_trips(lab: Lab) -> Table:
    table = Table("Round trips to PostgreSQL for a new deposit", "round trips")
    postgres, warm, counted = Postgres(), 100, 300
    try:
        postgres.start()
        counter = TurnCounter(postgres.port)
        for driver in filter(lab.wants, DRIVERS):
            for name, path in PATHS.items():
                _, requests = start(lab, postgres, driver, path, counter.port)
                lab.pace(requests[:warm], warm, "balance", connections=1)
                before = counter.turns
                lab.pace(requests[warm:], counted, "balance", connections=1)
                table.add(driver, name, (counter.turns - before) / counted)
                lab.stop_servers()
    finally:
        postgres.remove()
    return table


def start(
    lab: Lab, postgres: Postgres, driver: str, path: str, port: int
) -> tuple[Server, list[Request]]:
    url = postgres.create_database()
    postgres.sql(url, FLOOR_TABLE)
    url = url.replace(f":{postgres.port}/", f":{port}/")
    server = lab.drivers(driver=driver, store=url, state_key="5a" * 32, no_quotas=1, prepared=1)
    return server, [replace(it, path=path) for it in deposits(lab, server, SILENT)]


class TurnCounter:
    """A relay on loopback that counts how often a client speaks after the server has."""

    def __init__(self, target_port: int) -> None:
        self.turns = 0
        listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[listener, target_port], daemon=True).start()

    def _accept(self, listener: socket.socket, target_port: int) -> None:
        while True:
            client, server = (
                listener.accept()[0],
                socket.create_connection(("127.0.0.1", target_port)),
            )
            answered = threading.Event()
            for ends in (client, server, answered, True), (server, client, answered, False):
                ends[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(
        self, source: socket.socket, sink: socket.socket, answered: threading.Event, asks: bool
    ) -> None:
        with suppress(OSError), sink:
            while data := source.recv(1 << 16):
                if not asks:
                    answered.set()
                elif answered.is_set():
                    answered.clear()
                    self.turns += 1
                sink.sendall(data)
