"""An app's route, called as a tool."""

import json

from harness.ledger import text_of, unique
from soak.user import User
from soak.workload import Workload


class Routes(Workload):
    period = 0.5

    def prepare(self) -> None:
        self.user = User(self.app, "writer", "notes", self.site.routes.url)

    def step(self) -> None:
        number, text = self.dice.randrange(10**9), unique()
        seen = json.loads(text_of(self.user.use("put_note", {"id": number, "text": text})))
        assert (seen["uri"], json.loads(seen["body"])) == (f"/notes/{number}", {"text": text}), seen
        self.counts["calls of a route"] += 1
