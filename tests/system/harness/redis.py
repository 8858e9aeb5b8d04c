"""A private Redis server that saves nothing."""

from pathlib import Path

from harness.paths import program
from harness.ports import free_port, is_listening
from harness.process import Process


class Redis(Process):
    def __init__(self, folder: Path, *options: str) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command = [program("redis-server"), *settings, *options]
        super().__init__(command, folder, ready=lambda: is_listening(self.port))
