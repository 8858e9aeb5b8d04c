"""What all kinds of load have in common."""

import random
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter

from soak.deployment import Deployment
from soak.user import App

SEED = 20260728


class Workload(ABC):
    """Raises an exception as soon as something acknowledged is lost or doubled."""

    #: Seconds from the start of one step to the next.
    period: float

    def __init__(self, site: Deployment, app: App) -> None:
        self.site, self.app = site, app
        self.dice = random.Random(f"{SEED} {type(self).__name__}")
        self.counts: Counter[str] = Counter()
        self.prepare()

    def run(self, stop: threading.Event) -> None:
        due = time.monotonic() + self.period
        while not stop.wait(max(0, due - time.monotonic())):
            due = time.monotonic() + self.period
            self.step()
        self.settle()

    def prepare(self) -> None:  # noqa: B027
        """Runs before the first kill."""

    @abstractmethod
    def step(self) -> None: ...

    def settle(self) -> None:  # noqa: B027
        """Checks what the steps have left open."""
