"""Starts the servers on one core, and loads them from another."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.issuer import Issuer
from harness.ports import free_port, is_listening
from harness.process import Process
from harness.servers import Servers
from wire import Request

BINARIES = Path(os.environ["CARGO_TARGET_DIR"]) / "release"
SERVER_CORE, LOAD_CORE = (str(core) for core in sorted(os.sched_getaffinity(0))[:2])
RESOURCE = "http://localhost/mcp"
CONNECTIONS = 32
OURS = "mcp-axum"
PEERS = ("rmcp", "tower-mcp")
RELEASED = "0.1.0"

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

    def cpu_seconds(self) -> float:
        """User and kernel time of all threads."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_kib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])


class Lab:
    def __init__(self, folder: Path, seconds: int, rounds: int) -> None:
        self.seconds = seconds
        self.rounds = rounds
        #: A server has one worker thread for each.
        self.server_cores = SERVER_CORE
        self.servers = Servers(folder)
        self.issuer = Issuer()
        self.token = self.issuer.token(RESOURCE, scopes=["even", "odd"], lifetime=86400)
        self._requests = folder / "requests"

    def ours(self, *, counted: bool = False, **settings: object) -> Server:
        return self._testbed("testbed", counted, settings)

    def released(self, *, counted: bool = False, **settings: object) -> Server:
        return self._testbed(f"testbed-{RELEASED}", counted, settings)

    def _testbed(self, program: str, counted: bool, settings: dict[str, object]) -> Server:
        port = free_port()
        settings |= {"addr": f"127.0.0.1:{port}", "issuer": self.issuer.url, "resource": RESOURCE}
        env = {f"TESTBED_{name.upper()}": str(value) for name, value in settings.items()}
        return self._start([BINARIES / program], port, counted, env)

    def peer(self, name: str, fillers: int, *, counted: bool = False) -> Server:
        port = free_port()
        command: list[str | Path] = [BINARIES / f"{name}-peer", f"127.0.0.1:{port}", str(fillers)]
        return self._start(command, port, counted, {})

    def floor(self, lists: Mapping[str, bytes], *, counted: bool = False) -> Server:
        port, folder = free_port(), self.servers.folder()
        for name, reply in lists.items():
            (folder / name).write_bytes(reply)
        return self._start([BINARIES / "floor", f"127.0.0.1:{port}", folder], port, counted, {})

    def _start(
        self, command: Sequence[str | Path], port: int, counted: bool, env: Mapping[str, str]
    ) -> Server:
        counter = ["valgrind", "--tool=callgrind", "--callgrind-out-file=counts"] if counted else []
        pinned = ["taskset", "-c", self.server_cores, *counter, *command]
        return Server(self.servers.process(pinned, env=env, ready=lambda: is_listening(port)), port)

    def request(self, server: Server, method: str, params: Mapping[str, object]) -> Request:
        return Request(server.port, "/mcp", self.token, method, params)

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
        return [int(line) / 1000 for line in self._load([BINARIES / "pace", *options]).split()]

    def instructions(self, server: Server, request: Request, expected: str, count: int) -> float:
        """The user-space instructions of one request, to a server that was started `counted`."""

        def control(option: str) -> None:
            command = ["callgrind_control", option, str(server.process.pid)]
            subprocess.run(command, check=True, capture_output=True)

        self.pace([request], count // 4, expected, connections=4)
        control("--zero")
        self.pace([request], count, expected, connections=4)
        control("--dump")
        dump = max(server.process.folder.glob("counts.*"), key=lambda file: int(file.suffix[1:]))
        return int(re.findall(r"^summary: (\d+)", dump.read_text(), re.MULTILINE)[0]) / count

    def _load(self, command: Sequence[object]) -> str:
        return subprocess.check_output(["taskset", "-c", LOAD_CORE, *map(str, command)], text=True)

    def stop_servers(self) -> None:
        self.servers.close()
        self.servers.processes.clear()
        self.server_cores = SERVER_CORE
