"""What the writers of the frozen stores share with their checks. See tests/formats/README.md."""

import hashlib
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass

import httpx
import jwt
from jwt.utils import base64url_encode

from harness.client import Client
from harness.paths import program
from harness.postgres import Postgres
from harness.reply import Json

#: The origin that is stored, whichever port an instance has.
ORIGIN = "http://localhost"
#: A route whose reply is what its request asks for.
DOCUMENT = """
openapi: 3.0.3
paths:
  /reply:
    post:
      operationId: reply
      requestBody: {content: {application/json: {schema: {type: object}}}}
"""
ROWS = [{"id": number, "text": "é" * 50} for number in range(280)]


@dataclass(frozen=True)
class Store:
    url: str
    #: `None` for SQLite.
    postgres: Postgres | None

    def sql(self, statement: str) -> list[str]:
        """A line for each row, with `|` between the columns."""
        if self.postgres:
            return self.postgres.sql(self.url, statement).splitlines()
        with closing(sqlite3.connect(self.url.removeprefix("sqlite://"), timeout=30)) as file, file:
            return ["|".join(map(str, row)) for row in file.execute(statement)]

    def records(self, pattern: str) -> dict[str, str]:
        """The keys that are `LIKE` a pattern and what follows it, with their values."""
        digits = "encode(value, 'hex')" if self.postgres else "hex(value)"
        rows = self.sql(f"SELECT key, {digits} FROM mcp_axum_records WHERE key LIKE '{pattern}%'")
        pairs = (row.split("|") for row in rows)
        return {key: bytes.fromhex(value).decode(errors="replace") for key, value in pairs}


def clock_ahead(seconds: float) -> dict[str, str]:
    """The environment of a process whose clock is ahead."""
    command = [program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
    library = subprocess.check_output(command, text=True).strip()
    offset = f"+{seconds:.0f}"
    return {"LD_PRELOAD": library, "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def browse(url: str, form: Json | None = None, **headers: str) -> httpx.Response:
    verb = "GET" if form is None else "POST"
    return httpx.request(verb, url, data=form, headers=headers, timeout=30, trust_env=False)


def ticket_in(page: httpx.Response) -> str:
    [ticket] = re.findall(r'name="ticket" value="(.*?)"', page.text)
    return str(ticket)


def digest(text: str) -> str:
    return base64url_encode(hashlib.sha256(text.encode()).digest()).decode()


@dataclass(frozen=True)
class SigningClient:
    """Its one key signs its assertions and its DPoP proofs, with the `jti` that it is given."""

    origin: str
    id: str
    key: Json
    #: How far the server's clock is ahead.
    ahead: float = 0

    @property
    def public_key(self) -> Json:
        return {name: value for name, value in self.key.items() if name != "d"}

    def token(self, form: Json, jti: str, *, with_proof: bool = True) -> httpx.Response:
        claims = {"iss": self.id, "sub": self.id, "aud": ORIGIN, "jti": jti}
        signed = self._sign(claims | {"exp": int(time.time() + self.ahead) + 600}, kid="signer")
        kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        form = form | {"client_assertion_type": kind, "client_assertion": signed}
        proof = {"DPoP": self._proof("/oauth/token", jti)} if with_proof else {}
        return browse(f"{self.origin}/oauth/token", form, **proof)

    def caller(self, token: str, jti: str) -> Client:
        proof = self._proof("/mcp", jti, ath=digest(token))
        return Client(
            f"{self.origin}/mcp", headers={"Authorization": f"DPoP {token}", "DPoP": proof}
        )

    def _proof(self, path: str, jti: str, **more: str) -> str:
        claims = {"jti": jti, "htm": "POST", "htu": ORIGIN + path, **more}
        return self._sign(claims, typ="dpop+jwt", jwk=self.public_key)

    def _sign(self, claims: Json, **headers: object) -> str:
        claims = claims | {"iat": int(time.time() + self.ahead)}
        return jwt.encode(claims, jwt.PyJWK(self.key), headers=headers)
