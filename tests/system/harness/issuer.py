"""A minimal OAuth issuer: discovery, a key set, and tokens minted on request."""

import json
import threading
import time
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

KEY_ID = "test-key"


class Issuer:
    def __init__(self) -> None:
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        documents: dict[str, object] = {}

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = json.dumps(documents.get(self.path)).encode()
                self.send_response(200 if self.path in documents else 404)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: object) -> None:
                """Keeps requests out of the output."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/jwks"}
        key = RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        documents["/.well-known/oauth-authorization-server"] = metadata
        documents["/.well-known/openid-configuration"] = metadata
        documents["/jwks"] = {"keys": [{**key, "kid": KEY_ID, "alg": "RS256", "use": "sig"}]}
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def token(
        self,
        audience: str,
        *,
        subject: str = "alice",
        tenant: str | None = "acme",
        scopes: Iterable[str] = (),
        lifetime: int = 3600,
        typ: str = "JWT",
        **claims: object,
    ) -> str:
        """A signed JWT. `claims` adds or replaces claims, and `None` removes one."""
        now = int(time.time())
        claims = {
            "iss": self.url,
            "aud": audience,
            "sub": subject,
            "tenant": tenant,
            "scope": " ".join(scopes) or None,
            "iat": now,
            "exp": now + lifetime,
            **claims,
        }
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(present, self._key, "RS256", headers={"kid": KEY_ID, "typ": typ})

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
