"""pgbouncer in transaction mode, in front of every database of a cluster."""

import os
from pathlib import Path

from harness.paths import program
from harness.ports import free_port, is_listening
from harness.postgres import Postgres
from harness.process import Process

SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port} user=postgres

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
max_client_conn = 200
"""


class PgBouncer(Process):
    def __init__(self, folder: Path, postgres: Postgres, pool_size: int = 8) -> None:
        self.port = free_port()
        self._server_port = postgres.port
        settings = folder / "pgbouncer.ini"
        text = SETTINGS.format(server_port=postgres.port, port=self.port, pool_size=pool_size)
        settings.write_text(text)
        # It refuses to run as root.
        user = ["--user=nobody"] if os.geteuid() == 0 else []
        command: list[str | Path] = [program("pgbouncer"), *user, settings]
        super().__init__(command, folder, ready=lambda: is_listening(self.port))

    def url(self, direct_url: str) -> str:
        return direct_url.replace(f":{self._server_port}/", f":{self.port}/")
