"""What sign-in stores. Each function gives what the clients then hold."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from writer import AHEAD, FIXED_PORT, SETTINGS, Writer

from harness.frozen import ORIGIN, SigningClient, browse, digest, ticket_in
from harness.oidc import signing_key
from harness.reply import Json
from harness.sign_in import CALLBACK, SignInClient
from harness.testbed import Testbed


def grants(testbed: Testbed) -> Json:
    app = SignInClient(testbed.origin)
    # The login is a pair of cookies.
    tokens = app.refresh(app.connect("ada; tenant=acme")).raise_for_status().json()
    app.connect("mallory")
    browse(f"{testbed.origin}/admin/revoke?subject=mallory", {}).raise_for_status()
    machine = {"grant_type": "client_credentials", "client_id": "robot", "client_secret": "secret"}
    return {
        "client": app.id,
        "tokens": tokens,
        "read-only tokens": app.connect("dan", access="read"),
        "machine tokens": browse(f"{testbed.origin}/oauth/token", machine).json(),
        "consent": open_consent(testbed),
        "signer": signed_grant(testbed),
    }


def open_consent(testbed: Testbed) -> Json:
    """A page that awaits bob's answer, for a client that has a secret."""
    metadata = {
        "client_name": "Confidential",
        "redirect_uris": [CALLBACK],
        "token_endpoint_auth_method": "client_secret_post",
    }
    verifier = secrets.token_urlsafe(32)
    with httpx.Client(base_url=f"{testbed.origin}/oauth", trust_env=False) as http:
        client = http.post("register", json=metadata).raise_for_status().json()
        request = {
            "response_type": "code",
            "client_id": client["client_id"],
            "code_challenge": digest(verifier),
            "code_challenge_method": "S256",
        }
        page = http.get("authorize", params=request, headers={"Cookie": "user=bob"})
    proof = {name: client[name] for name in ("client_id", "client_secret")}
    return {"ticket": ticket_in(page), "proof": {**proof, "code_verifier": verifier}}


def signed_grant(testbed: Testbed) -> Json:
    """Erin's grant to a client with a metadata document. It has used the `jti` "used"."""
    app = SignInClient(testbed.origin)
    app.id = f"http://127.0.0.1:{FIXED_PORT}/client"
    signer = SigningClient(testbed.origin, app.id, signing_key("signer", "ES256"), AHEAD)
    document = {
        "client_id": app.id,
        "redirect_uris": [CALLBACK],
        "token_endpoint_auth_method": "private_key_jwt",
        "jwks": {"keys": [signer.public_key]},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, format: str, *args: object) -> None:
            """Keeps requests out of the output."""

    with HTTPServer(("127.0.0.1", FIXED_PORT), Handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        tokens = signer.token(app.allow("erin"), "used").raise_for_status().json()
        host.shutdown()
    return {"id": app.id, "key": signer.key, "tokens": tokens}


def use_proof(testbed: Testbed, held: Json) -> None:
    signer = SigningClient(testbed.origin, held["id"], held["key"], AHEAD)
    assert signer.caller(held["tokens"]["access_token"], "used").call("whoami").result


def visits(writer: Writer) -> Json:
    """Two links to dan's connected apps, of which a browser has opened one."""
    testbed = writer.start(Testbed, single_page=True, **SETTINGS)

    def link() -> str:
        form = {"next": "/oauth/apps"}
        reply = browse(f"{testbed.origin}/oauth/session", form, Authorization="Bearer app-dan")
        return str(reply.raise_for_status().json()["location"]).removeprefix(ORIGIN)

    opened, unopened = link(), link()
    cookie = browse(testbed.origin + opened).headers["set-cookie"].split(";")[0]
    testbed.kill()
    return {"visits": {"opened": opened, "cookie": cookie, "unopened": unopened}}
