"""The helpdesk example."""

import re
from pathlib import Path

import httpx

from harness.paths import binary
from harness.ports import free_port
from harness.process import Process


class Helpdesk(Process):
    """Keeps its port and its database when started again."""

    def __init__(self, folder: Path) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.origin = f"http://{address}"
        self.url = f"{self.origin}/mcp"
        flags = ["--address", address, "--database", "helpdesk.db"]
        super().__init__([binary("helpdesk"), *flags], folder, ready=self._answers)

    def password(self, user: str) -> str:
        return str(re.findall(rf"^{user}: password (\w+)", self.log(), re.MULTILINE)[0])

    def api_key(self, user: str) -> dict[str, str]:
        """The header that carries the user's key."""
        return {"X-Api-Key": re.findall(rf"^{user}: .* API key (\w+)", self.log(), re.MULTILINE)[0]}

    def session(self, user: str) -> dict[str, str]:
        """Logs in at the login page, and gives the header that a browser would then send."""
        form = {"name": user, "password": self.password(user)}
        response = httpx.post(f"{self.origin}/login", data=form, trust_env=False, timeout=60)
        return {"Cookie": f"session={response.cookies['session']}"}

    def _answers(self) -> bool:
        try:
            return httpx.get(f"{self.origin}/login", trust_env=False, timeout=60).is_success
        except httpx.TransportError:
            return False
