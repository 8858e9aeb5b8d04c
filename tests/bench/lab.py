"""Starts the servers on one core, and loads them from another."""

import os
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness.issuer import Issuer
from harness.paths import ROOT
from harness.ports import free_port, is_listening
from harness.postgres import Postgres
from harness.process import Process
from harness.servers import Servers
from wire import Connection, Request, require

BINARIES = Path(os.environ["CARGO_TARGET_DIR"]).resolve() / "release"
CORES = [str(core) for core in sorted(os.sched_getaffinity(0))]
SERVER_CORE, LOAD_CORE = CORES[:2]
RESOURCE = "http://localhost/mcp"
CONNECTIONS = 32
#: Counted work is repeated until the server has run about this many instructions.
BUDGET = 30_000_000
OURS = "mcp-axum"
PEERS = ("rmcp", "tower-mcp")

#: Sends the raw request in a file, and prints the replies, bytes and errors.
WRK_SCRIPT = """
function init(args) raw = assert(io.open(args[1], "rb")):read("*a") end
function request() return raw end
function done(summary)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format("%d %d %d", summary.requests, summary.bytes, errors))
end
"""


class Server:
    def __init__(self, process: Process, port: int) -> None:
        self.process = process
        self.port = port
        #: Set for a server that takes an `X-Api-Key` in place of a token.
        self.api_key = ""

    def cpu_seconds(self) -> float:
        """User and kernel time of all threads."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_kib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])

    def dump(self) -> tuple[int, Path]:
        """The instructions since the last dump, and the file in which callgrind lists them."""
        command = ["vgdb", f"--pid={self.process.pid}", "dump"]
        subprocess.run(command, check=True, capture_output=True, timeout=60)
        file = max(self.process.folder.glob("counts.*"), key=lambda file: int(file.suffix[1:]))
        return int(re.findall(r"^summary: (\d+)", file.read_text(), re.MULTILINE)[0]), file


class Lab:
    def __init__(self, folder: Path, options: Namespace) -> None:
        self.seconds: int = options.seconds
        self.rounds: int = options.rounds
        self.seed: int = options.seed
        self.peers: Sequence[str] = () if options.no_peers else PEERS
        self._rows: list[str] = options.row or [""]
        self._dumps: Path | None = options.dumps
        self._testbed: Path | None = options.testbed
        self._built: set[str] = set()
        self._databases = ExitStack()
        #: A server has one worker thread for each.
        self.server_cores = SERVER_CORE
        self.servers = Servers(folder)
        self.issuer = Issuer()
        self.token = self.issuer.token(RESOURCE, scopes=["even", "odd"], lifetime=86400)
        self._requests = folder / "requests"

    def wants(self, row: str) -> bool:
        return any(part.lower() in row.lower() for part in self._rows)

    def binary(self, name: str) -> Path:
        """Builds a package once. With `--testbed`, it builds only what is missing."""
        path = BINARIES / name
        if self._testbed and name == "testbed":
            return self._testbed.resolve()
        if name not in self._built and not (self._testbed and path.exists()):
            folder = {"testbed": ".", "drivers": "tests/drivers"}.get(name, "tests/bench")
            manifest = ROOT / folder / "Cargo.toml"
            build = ["cargo", "build", "--locked", "--release", f"--manifest-path={manifest}"]
            subprocess.run(["taskset", "-c", ",".join(CORES), *build, "-p", name], check=True)
            self._built.add(name)
        return path

    def database(self, kind: str) -> str:
        """The URL of a new `sqlite` or `postgres` database, which lasts until `stop_servers`."""
        if kind == "sqlite":
            return f"sqlite://{self.servers.folder()}/bench.db"
        postgres = Postgres()
        self._databases.callback(postgres.remove)
        return postgres.start().create_database()

    def ours(self, *, counted: bool = False, **settings: object) -> Server:
        settings |= {"issuer": self.issuer.url, "resource": RESOURCE}
        return self._configured("testbed", counted, settings)

    def drivers(self, **settings: object) -> Server:
        server = self._configured("drivers", False, settings)
        server.api_key = "bench"
        return server

    def _configured(self, program: str, counted: bool, settings: Mapping[str, object]) -> Server:
        port = free_port()
        settings = {**settings, "addr": f"127.0.0.1:{port}"}
        env = {f"TESTBED_{name.upper()}": str(value) for name, value in settings.items()}
        return self._start([self.binary(program)], port, counted, env)

    def peer(self, name: str, fillers: int, *, counted: bool = False) -> Server:
        port = free_port()
        program = self.binary(f"{name}-peer")
        return self._start([program, f"127.0.0.1:{port}", str(fillers)], port, counted, {})

    def floor(self, lists: Mapping[str, bytes], *, counted: bool = False) -> Server:
        port, folder = free_port(), self.servers.folder()
        for name, reply in lists.items():
            (folder / name).write_bytes(reply)
        return self._start([self.binary("floor"), f"127.0.0.1:{port}", folder], port, counted, {})

    def _start(
        self, command: Sequence[str | Path], port: int, counted: bool, env: Mapping[str, str]
    ) -> Server:
        counter = ["valgrind", "--tool=callgrind", "--callgrind-out-file=counts"] if counted else []
        pinned = ["taskset", "-c", self.server_cores, *counter, *command]
        return Server(self.servers.process(pinned, env=env, ready=lambda: is_listening(port)), port)

    def request(self, server: Server, method: str, params: Mapping[str, object]) -> Request:
        if server.api_key:
            key = {"X-Api-Key": server.api_key}
            return Request(server.port, "/mcp", "", method, dict(params), headers=key)
        return Request(server.port, "/mcp", self.token, method, dict(params))

    def saturate(self, request: Request, reply_size: int) -> int:
        """Runs wrk, and gives the number of replies. Their total size shows that all were real."""
        self._requests.write_bytes(request.encode())
        script = self._requests.with_name("replay.lua")
        script.write_text(WRK_SCRIPT)
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{self.seconds}s", "--timeout=30s", "-s", script]
        output = self._load(["wrk", *options, f"http://127.0.0.1:{request.port}", self._requests])
        replies, size, errors = map(int, output.splitlines()[-1].split())
        most_headers, unfinished = 512, CONNECTIONS * reply_size
        if errors or not reply_size * replies <= size <= (
            (reply_size + most_headers) * replies + unfinished
        ):
            raise RuntimeError(f"{request.path} did not give real replies:\n{output}")
        return replies

    def pace(
        self,
        requests: Iterable[Request],
        count: int,
        expected: str,
        rate: float = 1e9,
        connections: int = CONNECTIONS,
    ) -> list[float]:
        """Sends `count` requests, checks each reply, and gives the latencies in microseconds."""
        listed = list(requests)
        self._requests.write_bytes(b"".join(request.encode() + b"\0" for request in listed))
        options = [
            f"127.0.0.1:{listed[0].port}",
            self._requests,
            rate,
            count,
            connections,
            expected,
        ]
        return [int(line) / 1000 for line in self._load([self.binary("pace"), *options]).split()]

    def instructions(self, server: Server, request: Request, expected: str) -> float:
        """The `count` of a request whose reply holds the expected text."""

        def ask(connection: Connection) -> None:
            _, body = connection.exchange(request)
            require(expected.encode() in body, body)

        return self.count(server, ask)

    def count(
        self,
        server: Server,
        work: Callable[[Connection], object],
        *,
        label: str = "",
        connections: int = 4,
    ) -> float:
        """The user-space instructions of the work done once, on a server started `counted`."""
        with ExitStack() as stack:
            opened = [stack.enter_context(Connection(server.port)) for _ in range(connections)]
            pool = stack.enter_context(ThreadPoolExecutor(connections))

            def repeat(times: int) -> tuple[float, Path]:
                list(pool.map(lambda it: [work(it) for _ in range(times)], opened))
                total, file = server.dump()
                return total / times / connections, file

            # The first round fills caches and grows buffers. The second shows roughly the cost.
            repeat(2)
            times = max(6, round(BUDGET / repeat(2)[0] / connections))
            cost, file = repeat(times)
        if label:
            print(f"{label}: {cost:,.0f}", file=sys.stderr)
        if label and self._dumps:
            self._dumps.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"\W+", "-", label.lower())
            shutil.copy(file, self._dumps / f"{name}.x{times * connections}.callgrind")
        return cost

    def _load(self, command: Sequence[object]) -> str:
        return subprocess.check_output(["taskset", "-c", LOAD_CORE, *map(str, command)], text=True)

    def stop_servers(self) -> None:
        self.servers.close()
        self.servers.processes.clear()
        self._databases.close()
        self.server_cores = SERVER_CORE
