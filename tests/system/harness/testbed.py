"""The testbed server."""

import re
from pathlib import Path

import httpx

from harness.paths import binary
from harness.ports import free_port, is_listening
from harness.process import Process


class Testbed(Process):
    """Keeps its port when started again. The setting `keep_alive_ms` is `TESTBED_KEEP_ALIVE_MS`."""

    __test__ = False
    BINARY = "testbed"

    def __init__(self, folder: Path, port: int | None = None, **settings: object) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.origin = f"http://{self.address}"
        self.url = f"{self.origin}/mcp"
        env = {
            f"TESTBED_{name.upper()}": "1" if value is True else str(value)
            for name, value in {"addr": self.address, **settings}.items()
            if value is not None and value is not False
        }
        super().__init__([binary(self.BINARY)], folder, env=env, ready=self._healthy)

    def get(self, path: str) -> httpx.Response:
        return httpx.get(self.origin + path, timeout=30, trust_env=False).raise_for_status()

    def running_handlers(self) -> int:
        """How many `sleep`, `count` and `flood` handlers are alive."""
        return int(self.get("/stats").json()["running"])

    def peak_memory(self) -> int:
        """The most bytes that it has had resident."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) * 1024

    def _healthy(self) -> bool:
        try:
            return is_listening(self.port) and self.get("/health").is_success
        except httpx.HTTPError:
            return False


class Drivers(Testbed):
    """The server of `tests/drivers`. The setting `driver` says which one it runs on."""

    BINARY = "drivers"
