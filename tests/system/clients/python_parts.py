"""Usage: python python_parts.py URL CALL

Makes the call, which is JSON, and reads each further part. It runs on `mcp` 1.x and 2.x.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import mcp
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel


def wire(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[tuple[Any, str]]:
    transport: Any = streamable_http_client(url)
    if hasattr(mcp, "Client"):
        async with mcp.Client(transport) as client:
            yield client, client.protocol_version
    else:
        async with transport as (read, write, *_), mcp.ClientSession(read, write) as session:
            yield session, wire(await session.initialize())["protocolVersion"]


async def main(url: str, call: str) -> dict[str, object]:
    async with connect(url) as (client, revision):
        # The client checks a result against the output schema that it has listed.
        tools = wire(await client.list_tools())["tools"]
        results, more = [], json.loads(call)
        while more:
            results.append(wire(await client.call_tool(more["name"], more["arguments"])))
            more = results[-1].get("_meta", {}).get("mcp-axum/more")
        return {"revision": revision, "tools": tools, "results": results}


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
