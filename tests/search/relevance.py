"""Prints how often search finds the right tool. See README.md."""

import json
import re
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from statistics import mean

from harness.client import Client
from harness.servers import Servers

ROWS = [
    line.split("\t") for line in Path(__file__).with_name("requests.tsv").read_text().splitlines()
]


def tools_of(servers: Servers, document: Path) -> dict[str, str]:
    """Each operation's name and the first line of its description."""
    client = Client(servers.testbed(openapi=document).url)
    tools = client.request("tools/list").result["tools"]
    return {tool["name"]: tool["description"].partition("\n")[0] for tool in tools}


def place(client: Client, wanted: str, request: str) -> float:
    reply = client.call("search_tools", {"query": request, "limit": 100})
    names = [tool["name"] for tool in reply.result["structuredContent"]["tools"]]
    # A name that was made from an operation's id ends in a hash.
    names = [re.sub(r"_[0-9a-f]{6}$", "", name) for name in names]
    return names.index(wanted) + 1 if wanted in names else float("inf")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        servers, tools = Servers(Path(folder)), dict[str, str]()
        try:
            for document, _ in groupby(row[0] for row in ROWS):
                tools |= tools_of(servers, Path(sys.argv[1], document).resolve())
            path = Path(folder, "tools.json")
            path.write_text(json.dumps(tools))
            client = Client(servers.testbed(tools=path).url)
            places = [place(client, wanted, request) for _, wanted, request in ROWS]
        finally:
            servers.close()
    print(f"{len(places)} requests for {len(tools)} tools")
    for most in 1, 5:
        print(f"in the first {most}: {mean(it <= most for it in places):.0%}")


if __name__ == "__main__":
    main()
