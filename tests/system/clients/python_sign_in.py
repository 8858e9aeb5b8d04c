"""Usage: python python_sign_in.py CHROMIUM URL

The official Python client, given nothing but the URL: it signs in, and steps up.
"""

import asyncio
import json
import sys
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def main(chromium: str, url: str) -> dict[str, object]:
    visits: list[asyncio.subprocess.Process] = []

    async def open_url(page: str) -> None:
        command = ["node", str(Path(__file__).with_name("person.mjs")), chromium, page]
        visits.append(
            await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        )

    auth = BrowserAuth("Python", open_url=open_url)
    async with (
        httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as mcp,
    ):
        whoami = (await mcp.call_tool("whoami")).model_dump(by_alias=True)
        admin = (await mcp.call_tool("admin")).model_dump(by_alias=True)
    return {
        "subject": whoami["structuredContent"]["subject"],
        "admin": admin["content"][0]["text"],
        "consents": [json.loads((await visit.communicate())[0])["consents"] for visit in visits],
    }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
