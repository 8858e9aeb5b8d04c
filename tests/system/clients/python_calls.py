"""Usage: python python_calls.py URL HEADERS CALLS

HEADERS is a JSON object, and CALLS a JSON list of [name, arguments].
Makes the calls with the official Python client, and prints what it saw.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, headers: str, calls: str) -> dict[str, object]:
    async with (
        httpx2.AsyncClient(headers=json.loads(headers), timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as mcp,
    ):
        listing = await mcp.list_tools()
        results = [await mcp.call_tool(name, values) for name, values in json.loads(calls)]
        return {
            "revision": mcp.protocol_version,
            "names": [tool.name for tool in listing.tools],
            "results": [
                result.model_dump(mode="json", by_alias=True, exclude_none=True)
                for result in results
            ],
        }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
