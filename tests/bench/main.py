"""Runs the benchmark, and prints its tables in Markdown."""

import argparse
import os
import signal
import tempfile
from pathlib import Path

import cost
import routes
import toolsets
from chart import chart
from dpop import dpop
from drivers import drivers, round_trips
from events import events
from fairness import fairness
from growth import endurance, growth
from lab import LOAD_CORE, Lab
from matrix import matrix
from operations import activity_cost, activity_reads, switch_cost
from replies import replies
from sign_in import sign_in
from streams import memory
from targets import targets
from tasks import tasks
from writes import plans, write_floor, writes

PARTS = {
    part.__name__: part
    for part in [targets, matrix]
    + [cost.cpu, cost.threads, memory, cost.layers, cost.latency, cost.tokens]
    + [sign_in, dpop, writes, write_floor, tasks, growth, endurance, fairness]
    + [events, drivers, round_trips, plans]
    + [routes.route_cpu, routes.route_paced, routes.route_instructions, routes.documents]
    + [replies, activity_cost, switch_cost, activity_reads]
    + [toolsets.toolset_cpu, toolsets.toolset_memory]
    + [toolsets.build_time, toolsets.search]
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all")
    parser.add_argument("--seconds", type=int, default=2, help="the length of one run")
    parser.add_argument("--rounds", type=int, default=7, help="how often each server has its turn")
    parser.add_argument("--chart", type=Path, help="where to write the chart of `cpu`")
    parser.add_argument("--no-peers", action="store_true", help="skip rmcp and tower-mcp")
    parser.add_argument("--testbed", type=Path, help="a release build to use in place of a new one")
    parser.add_argument("--seed", type=int, default=1, help="for the inputs of `matrix`, `search`")
    counted = parser.add_argument_group("for `targets` and `matrix`; `--row` also for `fairness`")
    counted.add_argument("--row", action="append", help="only rows with this text; can be repeated")
    counted.add_argument("--dumps", type=Path, help="a folder for each cell's callgrind file")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    # As at Ctrl-C, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.sched_setaffinity(0, {int(LOAD_CORE)})
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder), options)
        for name in options.parts or PARTS:
            try:
                table = PARTS[name](lab)
            finally:
                lab.stop_servers()
            print(table.markdown(), flush=True)
            if name == "cpu" and options.chart:
                options.chart.write_text(chart(table, cost.FLOOR))


if __name__ == "__main__":
    main()
