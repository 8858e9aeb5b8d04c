"""Usage: python python_machine.py SETTINGS

The official Python client with no person: by a secret, a key or an assertion.
"""

import asyncio
import json
import secrets
import sys
import time

import httpx2
import jwt
from mcp import Client
from mcp.client import oauth
from mcp.client.streamable_http import streamable_http_client


async def main(
    url: str, issuer: str, id: str, secret: str | None = None, key: str = "", assertion: str = ""
) -> object:
    async def sign(audience: str) -> str:
        claims = {"iss": id, "sub": id, "aud": audience, "exp": int(time.time()) + 60}
        return jwt.encode({**claims, "jti": secrets.token_urlsafe()}, key, "ES256")

    async def vouch(_: oauth.GrantContext) -> str:
        return assertion

    client = oauth.RegisteredClient(
        issuer=issuer, client_id=id, client_secret=secret, assertion_provider=sign if key else None
    )
    grant = oauth.jwt_bearer(vouch) if assertion else oauth.client_credentials
    settings = {url: oauth.ServerSettings(client=client, grant=grant, scopes=["tools"])}
    app = oauth.OAuthApp("Python", store=oauth.InMemoryOAuthStore(), server_settings=settings)
    async with (
        httpx2.AsyncClient(auth=app.auth(url, user_id="it"), timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as mcp,
    ):
        return (await mcp.call_tool("whoami")).structured_content


print(json.dumps(asyncio.run(main(**json.loads(sys.argv[1])))))
