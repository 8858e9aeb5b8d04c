"""A client's DPoP key."""

import base64
import hashlib
import json
import secrets
import time

import jwt

from harness.oidc import signing_key

PUBLIC = ("crv", "e", "kty", "n", "x", "y")


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


class DpopKey:
    def __init__(self, algorithm: str = "ES256") -> None:
        private = signing_key("dpop", algorithm)
        self._key = jwt.PyJWK(private)
        self._jwk = {name: private[name] for name in PUBLIC if name in private}
        self.thumbprint = _digest(json.dumps(self._jwk, separators=(",", ":")))

    def proof(self, url: str, token: str | None = None, typ: str = "dpop+jwt") -> str:
        """For a POST."""
        claims = {"jti": secrets.token_urlsafe(), "htm": "POST", "htu": url, "iat": time.time()}
        claims |= {"ath": _digest(token)} if token else {}
        return jwt.encode(claims, self._key, headers={"typ": typ, "jwk": self._jwk})

    def headers(self, url: str, token: str) -> dict[str, str]:
        return {"Authorization": f"DPoP {token}", "DPoP": self.proof(url, token)}
