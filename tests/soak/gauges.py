"""What must level off, and whether it has."""

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from harness.testbed import Testbed
from soak.deployment import Deployment

#: By unit, the share and the amount by which the last third may pass the middle one. Steady growth
#: from nothing is a share of 0.67.
ALLOWANCE = {
    "KiB of memory": (0.02, 512),
    "descriptors": (0, 5),
    "tokio tasks": (0, 10),
    "rows": (0.15, 10),
    "KiB on disk": (0.25, 256),
}
#: Expired rows count, since the sweep is under test too.
ROWS = """
    SELECT split_part(key, ':', 1) || ':' || CASE WHEN key LIKE 'signin:%'
        THEN split_part(key, ':', 3) ELSE '' END, count(*) FROM mcp_axum_records GROUP BY 1
    UNION ALL SELECT 'events', count(*) FROM mcp_axum_events
    UNION ALL SELECT 'event queue', count(*) FROM mcp_axum_event_queue
    UNION ALL SELECT 'events dropped', count(*) FROM mcp_axum_events_dropped"""
DISK = """SELECT sum(pg_total_relation_size(relid)) / 1024 FROM pg_stat_user_tables
    WHERE relname LIKE 'mcp_axum%'"""

Gauge = tuple[str, str]


@dataclass(frozen=True)
class Trend:
    name: str
    unit: str
    #: The mean of each third of the run.
    thirds: list[float]

    @property
    def is_level(self) -> bool:
        share, amount = ALLOWANCE[self.unit]
        _, middle, last = self.thirds
        return last <= middle * (1 + share) + amount


class Gauges:
    def __init__(self, site: Deployment) -> None:
        self._site = site
        self._samples: list[dict[Gauge, float]] = []

    def sample(self) -> None:
        sample: dict[Gauge, float] = {}
        for name, instance in ("steady", self._site.steady), ("routes", self._site.routes):
            assert instance.running, f"the instance {name} has ended"
            sample |= {(name, unit): value for unit, value in resources(instance).items()}
        sample |= {(kind, "rows"): float(count) for kind, count in self._site.rows(ROWS)}
        sample["tables", "KiB on disk"] = float(self._site.rows(DISK)[0][0])
        self._samples.append(sample)

    def trends(self) -> list[Trend]:
        count = len(self._samples)
        if count < 3:
            return []
        thirds = [self._samples[n * count // 3 : (n + 1) * count // 3] for n in range(3)]
        gauges = {gauge for sample in self._samples for gauge in sample}
        return [
            Trend(*gauge, [mean(sample.get(gauge, 0) for sample in third) for third in thirds])
            for gauge in sorted(gauges, key=lambda each: (list(ALLOWANCE).index(each[1]), each))
        ]


def resources(instance: Testbed) -> dict[str, float]:
    process = Path(f"/proc/{instance.pid}")
    # Not all that is resident, since pages of the binary come and go with the machine's load.
    [memory] = re.findall(r"RssAnon:\s+(\d+) kB", (process / "status").read_text())
    [tasks] = re.findall(r"(?m)^tokio_alive_tasks (\d+)", instance.get("/metrics").text)
    return {
        "KiB of memory": float(memory),
        "descriptors": len(list((process / "fd").iterdir())),
        "tokio tasks": float(tasks),
    }
