"""A bare client of the testbed's own authorization server, and its user's browser."""

import base64
import hashlib
import re
import secrets

import httpx

from harness.reply import Json

CALLBACK = "http://127.0.0.1/callback"


class SignInClient:
    """Registers at `origin`. Its requests can each go to another instance."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self._http = httpx.Client(timeout=30, trust_env=False)
        metadata = {"client_name": "Harness", "redirect_uris": [CALLBACK]}
        reply = self._http.post(f"{origin}/oauth/register", json=metadata)
        self.id = str(reply.raise_for_status().json()["client_id"])

    def connect(self, user: str, **fields: str) -> Json:
        """The token response, after `user` has allowed the default scopes."""
        return dict(self._post("token", self.allow(user, **fields)).raise_for_status().json())

    def allow(self, user: str, **fields: str) -> dict[str, str]:
        """The token request for a new code. `fields` go into the consent form."""
        verifier, cookie = secrets.token_urlsafe(32), {"Cookie": f"user={user}"}
        digest = hashlib.sha256(verifier.encode()).digest()
        request = {
            "response_type": "code",
            "client_id": self.id,
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        page = self._http.get(f"{self.origin}/oauth/authorize", params=request, headers=cookie)
        [ticket] = re.findall(r'name="ticket" value="(.*?)"', page.text)
        form = {"ticket": ticket, "decision": "allow", **fields}
        reply = self._http.post(f"{self.origin}/oauth/consent", data=form, headers=cookie)
        code = httpx.URL(reply.headers["location"]).params["code"]
        return {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}

    def refresh(self, tokens: Json, at: str | None = None) -> httpx.Response:
        form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self._post("token", form, at)

    def revoke(self, tokens: Json, at: str | None = None) -> None:
        self._post("revoke", {"token": tokens["refresh_token"]}, at).raise_for_status()

    def _post(self, endpoint: str, form: dict[str, str], at: str | None = None) -> httpx.Response:
        url = f"{at or self.origin}/oauth/{endpoint}"
        return self._http.post(url, data={"client_id": self.id, **form})
