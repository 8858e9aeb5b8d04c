"""Two instances that are killed in turn, and the requests that are open on them."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from harness.postgres import Postgres
from harness.reply import Json, Reply
from harness.servers import Servers
from harness.testbed import Testbed
from soak.retries import answered, persist
from soak.user import App, User

SETTINGS: Json = {
    "resource": "http://localhost/mcp",
    "state_key": "5a" * 32,
    "sign_in": True,
    "activity": True,
    "allow_loopback": True,
    # One caller stores more than 1,000 tasks.
    "no_quotas": True,
    # Each new connection costs PostgreSQL more than a call does.
    "pool": 4,
}
LOGIN = {"Cookie": "user=ada; tenant=bank"}


@dataclass
class Life:
    """The time for which one process is given all requests."""

    instance: Testbed
    open: int = 0
    answers: int = 0
    #: The requests that were sent and never answered, by what they were for.
    cut_off: Counter[str] = field(default_factory=Counter)


class Pair(Servers):
    """Requests go to the one that is killed next. The other starts meanwhile, and resumes work."""

    _spare: Testbed

    def __init__(self, root: Path, postgres: Postgres, binary: Path) -> None:
        super().__init__(root)
        self._postgres, self._database, self._binary = postgres, postgres.create_database(), binary
        self._http = httpx.Client(timeout=60, trust_env=False)
        self._changed = threading.Condition()

    def launch(self) -> None:
        http = self._http

        class Instance(Testbed):
            BINARY = str(self._binary)

            def get(self, path: str) -> httpx.Response:
                """A new client for each look at `/health` would cost more than a start does."""
                return http.get(self.origin + path).raise_for_status()

        first, self._spare = (
            self.start(Instance(self.folder(), None, store=self._database, **SETTINGS))
            for _ in range(2)
        )
        self.life, self._app = Life(first), App(first.origin)
        self.user = User(self._app, "ada", "bank")

    def await_answers(self, count: int) -> None:
        """Returns early if nothing is left to answer."""
        life = self.life
        with self._changed:
            goal = life.answers + count
            while life.answers < goal and (self._changed.wait(0.1) or life.open):
                pass
            self._changed.wait_for(lambda: life.open, 0.1)

    def crash(self) -> Counter[str]:
        """Kills the one in use, starts it again as the spare, and says what that cut off."""
        ended, self.life = self.life, Life(self._spare)
        assert ended.instance.running, "an instance ended by itself"
        self.user.url, self._app.origin = self._spare.url, self._spare.origin
        ended.instance.kill()
        with self._changed:
            self._changed.wait_for(lambda: not ended.open)
        self._spare = ended.instance.start()
        return ended.cut_off

    def use(self, tool: str, arguments: Json) -> Json:
        def send() -> Reply:
            with self._watch(tool):
                return self.user.call(tool, arguments)

        return answered(send)

    def visit(self, link: str, form: dict[str, str] | None = None) -> str:
        """The text of one of the library's pages."""

        def send() -> httpx.Response:
            with self._watch("the approval page") as instance:
                url = re.sub("^http://localhost", instance.origin, link)
                return self._http.request("POST" if form else "GET", url, data=form, headers=LOGIN)

        return persist(send).raise_for_status().text

    def rows(self, query: str) -> list[list[str]]:
        return [line.split("|") for line in self._postgres.sql(self._database, query).splitlines()]

    @contextmanager
    def _watch(self, name: str) -> Iterator[Testbed]:
        with self._changed:
            life = self.life
            life.open += 1
            self._changed.notify_all()
        was_cut_off = False
        try:
            yield life.instance
        except (httpx.ReadError, httpx.RemoteProtocolError):
            was_cut_off = True
            raise
        finally:
            with self._changed:
                life.open -= 1
                life.answers += 1
                life.cut_off.update([name] * was_cut_off)
                self._changed.notify_all()
