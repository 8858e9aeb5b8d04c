"""A person who has signed in through the proxy."""

import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager

import httpx

from harness.client import Client
from harness.reply import Json, Reply
from harness.sign_in import SignInClient
from harness.site import CAPABILITIES
from soak.retries import BAD_GATEWAY, Interrupted, answered, persist

REFRESH_AFTER = 20


class App(SignInClient):
    """Takes the proxy's 502 for what it is: an instance that ended in the middle of a request."""

    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._http.event_hooks = {"response": [self._notice_interruption]}

    @staticmethod
    def _notice_interruption(response: httpx.Response) -> None:
        if response.status_code == BAD_GATEWAY:
            raise Interrupted(response)


class User(Client):
    """Refreshes as it goes, so a grant that was lost fails its next call."""

    def __init__(self, app: App, name: str, tenant: str, url: str | None = None) -> None:
        super().__init__(url or f"{app.origin}/mcp", capabilities=CAPABILITIES)
        self.tenant = tenant
        self._app, self._lock = app, threading.Lock()
        # The login is a pair of cookies.
        self.tokens = persist(lambda: app.connect(f"{name}; tenant={tenant}"))
        self._refreshed_at = time.monotonic()

    def refresh(self) -> None:
        self.tokens = persist(lambda: self._app.refresh(self.tokens)).raise_for_status().json()
        self._refreshed_at = time.monotonic()

    def token(self) -> str:
        with self._lock:
            if time.monotonic() > self._refreshed_at + REFRESH_AFTER:
                self.refresh()
            return str(self.tokens["access_token"])

    def open(  # type: ignore[override]
        self,
        method: str,
        params: Json | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> AbstractContextManager[Reply]:
        headers = {"Authorization": f"Bearer {self.token()}", **(headers or {})}
        return super().open(method, params, headers=headers, timeout=timeout)

    def ask(self, method: str, params: Json) -> Json:
        return answered(lambda: self.request(method, params))

    def use(self, tool: str, arguments: Json | None = None) -> Json:
        return answered(lambda: self.call(tool, arguments))

    def balance(self, account: str) -> int:
        return int(self.use("balance", {"account": account})["structuredContent"]["balance"])
