"""Usage: python python_sessionless.py URL

Drives a sessionless testbed with `mcp` 1.x, and prints what it saw.
"""

import asyncio
import json
import sys
from typing import Any

from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

seen: dict[str, Any] = {"progress": []}


async def on_progress(progress: float, total: float | None, message: str | None) -> None:
    seen["progress"].append(progress)


async def main(url: str) -> None:
    transport: Any = streamable_http_client(url)
    async with transport as (read, write, session_id), ClientSession(read, write) as mcp:
        await mcp.initialize()
        await mcp.send_ping()
        seen["session"] = session_id()
        seen["names"] = [tool.name for tool in (await mcp.list_tools()).tools]
        typed = await mcp.call_tool("typed", {"n": "5", "userId": "a\u2028b"})
        count = await mcp.call_tool("count", {"n": 3, "every_ms": 100}, None, on_progress)
        seen["typed"], seen["count"] = (
            result.model_dump(mode="json", by_alias=True) for result in (typed, count)
        )


asyncio.run(main(sys.argv[1]))
print(json.dumps(seen))
