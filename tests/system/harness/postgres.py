"""A private PostgreSQL cluster."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness.paths import program
from harness.ports import free_port
from harness.process import Process


class Postgres(Process):
    def __init__(self, *, fsync: bool = False, replica_of: "Postgres | None" = None) -> None:
        self.port = free_port()
        self._databases = itertools.count()
        self._bin = Path(program("initdb")).resolve().parent
        # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
        user = "nobody" if os.geteuid() == 0 else None
        folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        if user:
            shutil.chown(folder, user)
        initdb = ["-Ddata", "-Upostgres", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"]
        make: list[str | Path] = [self._bin / "initdb", *initdb]
        if replica_of:
            make = [self._bin / "pg_basebackup", "-Ddata", "-RN", "-cfast", "-d", replica_of.url()]
        subprocess.check_output(make, cwd=folder, user=user)
        settings = [
            "--listen_addresses=127.0.0.1",
            f"--port={self.port}",
            "--unix_socket_directories=",
            "--max_connections=300",
            # Without it only a crash of the machine loses data, and one of the server does not.
            f"--fsync={fsync}",
        ]
        command: list[str | Path] = [self._bin / "postgres", "-D", "data", *settings]
        super().__init__(command, folder, ready=self._accepts_connections, user=user)

    def url(self, database: str = "postgres") -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        """Makes an empty database and returns its URL."""
        name = f"test_{next(self._databases)}"
        self.sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url: str, statements: str) -> str:
        """Runs SQL in psql. Returns a line for each row, with `|` between the columns."""
        command = [str(self._bin / "psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url]
        return subprocess.check_output(command, input=statements, text=True).strip()

    def statements_per_second(self, seconds: float) -> float:
        """Logs every statement of the cluster for this long, and counts them."""
        self.sql(self.url(), "ALTER SYSTEM SET log_statement = 'all'; SELECT pg_reload_conf()")
        start = len(self.log())
        time.sleep(seconds)
        logged = self.log()[start:]
        self.sql(self.url(), "ALTER SYSTEM RESET log_statement; SELECT pg_reload_conf()")
        return len(re.findall(r"LOG:  (?:statement|execute)", logged)) / seconds

    def stop(self, timeout: float = 60) -> int:
        """A fast shutdown: open connections are cut, where SIGTERM would wait for them."""
        self.send_signal(signal.SIGINT)
        return self.wait(timeout)

    def kill(self) -> None:
        """A crash, with recovery at the next start. SIGKILL would leave the backends alive."""
        if self.running:
            self.send_signal(signal.SIGQUIT)
            self.wait()

    def remove(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def _accepts_connections(self) -> bool:
        return subprocess.run([self._bin / "pg_isready", "-q", "-d", self.url()]).returncode == 0
