"""Usage: python python_legacy.py URL TOKEN

Drives the testbed with `mcp` 1.x, and prints what it saw. A URL that ends in /sse gets the
HTTP+SSE transport.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from typing import Any

import httpx
from mcp import ClientSession, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import AnyUrl, BaseModel

NOTE = "test://notes/7"
seen: dict[str, Any] = {"progress": [], "questions": [], "resumptions": 0}
listening = asyncio.Event()
updates: asyncio.Queue[str] = asyncio.Queue()


class BrokenStream(httpx.AsyncByteStream):
    """Breaks after the first report, as a network would."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_raw():
            yield chunk
            if b"notifications/progress" in chunk:
                await self._response.aclose()
                raise httpx.ReadError("broken by the test")


class BreakingTransport(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        seen["resumptions"] += "last-event-id" in request.headers
        response = await super().handle_async_request(request)
        if request.method == "GET":
            listening.set()
        if b'"count"' in request.content:
            return httpx.Response(200, headers=response.headers, stream=BrokenStream(response))
        return response


def wire(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def on_progress(progress: float, total: float | None, message: str | None) -> None:
    seen["progress"].append(progress)


async def on_message(message: object) -> None:
    notification = getattr(message, "root", None)
    if isinstance(notification, types.ResourceUpdatedNotification):
        updates.put_nowait(str(notification.params.uri))


async def answer(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    seen["questions"].append(wire(params))
    return types.ElicitResult(action="accept", content={"ok": True})


async def drive(mcp: ClientSession) -> None:
    seen["revision"] = (await mcp.initialize()).protocolVersion
    await listening.wait()
    await mcp.send_ping()
    seen["names"] = [tool.name for tool in (await mcp.list_tools()).tools]
    seen["whoami"] = wire(await mcp.call_tool("whoami"))
    seen["numbers"] = wire(await mcp.call_tool("numbers"))
    seen["count"] = wire(await mcp.call_tool("count", {"n": 5, "every_ms": 400}, None, on_progress))
    seen["confirm"] = wire(await mcp.call_tool("confirm", {"item": "lamp"}))
    seen["steps"] = wire(await mcp.call_tool("steps", {"n": 3, "every_ms": 100}))
    await mcp.subscribe_resource(AnyUrl(NOTE))
    await mcp.call_tool("touch", {"uri": NOTE})
    seen["updated"] = await updates.get()


async def main(url: str, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    http = httpx.AsyncClient(headers=headers, timeout=60, transport=BreakingTransport())
    transport: Any = streamable_http_client(url, http_client=http)
    if url.endswith("/sse"):
        transport = sse_client(url, headers, timeout=60)
        listening.set()
    async with (
        http,
        transport as (read, write, *_),
        ClientSession(read, write, elicitation_callback=answer, message_handler=on_message) as mcp,
    ):
        await drive(mcp)


asyncio.run(main(*sys.argv[1:]))
print(json.dumps(seen))
