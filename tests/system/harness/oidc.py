"""npm's `oidc-provider`, a real authorization server."""

import json
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from jwt.algorithms import ECAlgorithm, OKPAlgorithm, RSAAlgorithm

from harness.paths import program
from harness.ports import free_port, is_listening
from harness.process import Process
from harness.reply import Json
from harness.scripts import CLIENTS

#: A client that acts for itself, and the resource server. The second secret needs form encoding.
MACHINE = ("machine", "machine-secret")
RESOURCE_SERVER = ("testbed", "p+ss %w:rd")


def signing_key(key_id: str, algorithm: str = "RS256") -> Json:
    """A new private key as a JWK."""
    if algorithm == "ES256":
        key = ECAlgorithm.to_jwk(ec.generate_private_key(ec.SECP256R1()), as_dict=True)
    elif algorithm == "EdDSA":
        key = OKPAlgorithm.to_jwk(ed25519.Ed25519PrivateKey.generate(), as_dict=True)
    else:
        key = RSAAlgorithm.to_jwk(rsa.generate_private_key(65537, 2048), as_dict=True)
        del key["key_ops"]
    return {**key, "kid": key_id, "alg": algorithm}


class OidcProvider(Process):
    """Signs with the first of `keys`. A restart reads them again, and forgets opaque tokens."""

    def __init__(
        self, folder: Path, keys: list[Json], token_format: str = "jwt", callback: str | None = None
    ) -> None:
        """With `callback`, its one client is a testbed that has it as its upstream provider."""
        self._callback = callback
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.keys = keys
        self._format = token_format
        super().__init__(
            [program("node"), CLIENTS / "oidc_provider.mjs", "settings.json"],
            folder,
            ready=lambda: is_listening(self.port),
        )

    def start(self) -> "OidcProvider":
        clients: list[Json] = [
            {
                "client_id": name,
                "client_secret": secret,
                "grant_types": ["client_credentials"],
                "response_types": [],
                "id_token_signed_response_alg": self.keys[0]["alg"],
            }
            for name, secret in (MACHINE, RESOURCE_SERVER)
        ]
        if self._callback:
            login = {"client_secret": "upstream", "redirect_uris": [self._callback]}
            clients = [{"client_id": "testbed", **login}]
        settings = {
            "port": self.port,
            "keys": self.keys,
            "format": self._format,
            "clients": clients,
        }
        (self.folder / "settings.json").write_text(json.dumps(settings))
        return super().start()

    def token(self, resource: str | None, scope: str = "tools") -> str:
        """A token by the client credentials grant."""
        form = {"grant_type": "client_credentials", "scope": scope}
        reply = self._post("/token", {**form, **({"resource": resource} if resource else {})})
        return str(reply.json()["access_token"])

    def revoke(self, token: str) -> None:
        self._post("/token/revocation", {"token": token})

    def requests(self, line: str) -> int:
        """How often it was asked `line`, such as `GET /jwks`."""
        return self.log().splitlines().count(line)

    def _post(self, path: str, form: dict[str, str]) -> httpx.Response:
        reply = httpx.post(self.url + path, data=form, auth=MACHINE, timeout=30, trust_env=False)
        return reply.raise_for_status()
