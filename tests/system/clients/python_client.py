"""Usage: python python_client.py URL TOKEN

Drives the testbed with the official Python client, and prints what it saw.
"""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel


def wire(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(url: str, token: str) -> dict[str, object]:
    progress: list[float] = []
    questions: list[object] = []

    async def on_progress(value: float, total: float | None, message: str | None) -> None:
        progress.append(value)

    async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        questions.append(wire(params))
        return types.ElicitResult(action="accept", content={"ok": True})

    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), elicitation_callback=answer) as mcp,
    ):
        listing = await mcp.list_tools()
        whoami = await mcp.call_tool("whoami")
        count = await mcp.call_tool("count", {"n": 3, "every_ms": 100}, None, on_progress)
        confirm = await mcp.call_tool("confirm", {"item": "lamp"})
        steps = await mcp.call_tool("steps", {"n": 3, "every_ms": 100})
        return {
            "steps": wire(steps),
            "revision": mcp.protocol_version,
            "names": [tool.name for tool in listing.tools],
            "whoami": wire(whoami),
            "count": wire(count),
            "progress": progress,
            "confirm": wire(confirm),
            "questions": questions,
        }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
