"""Ends the victim, mostly without warning, and starts it again."""

import time

from soak.workload import Workload


class Kills(Workload):
    period = 20.0

    def step(self) -> None:
        self.period = self.dice.uniform(15, 30)
        if self.dice.random() < 0.75:
            assert self.site.victim.running, "the victim ended by itself"
            self.site.victim.kill()
            self.counts["kills"] += 1
        else:
            assert self.site.victim.stop() == 0, "a drain failed"
            self.counts["drains"] += 1
        time.sleep(self.dice.uniform(0, 3))
        self.site.victim.start()
