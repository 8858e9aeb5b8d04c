"""Sign-in's pages in Chromium. The screenshots go to `SYSTEM_SCREENSHOTS`, if that is set."""

import os
from pathlib import Path

import httpx
import pytest

from harness.helpdesk import Helpdesk
from harness.oidc import OidcProvider, signing_key
from harness.paths import program
from harness.ports import free_port
from harness.scripts import run_node
from harness.servers import Servers


def browse(servers: Servers, journey: str, origin: str, *credentials: str) -> None:
    """The journey makes the assertions."""
    folder = Path(os.environ.get("SYSTEM_SCREENSHOTS") or servers.folder())
    seen = run_node("browsing.mjs", program("chromium"), journey, origin, str(folder), *credentials)
    assert seen["requests"] > 0


def test_double_clicks_tabs_and_a_change_of_user(servers: Servers) -> None:
    browse(servers, "clicks", servers.testbed(sign_in=True).origin)


def test_a_person_limits_sees_and_disconnects_apps_on_a_phone(servers: Servers) -> None:
    desk = servers.start(Helpdesk(servers.folder()))
    credentials = ["agent", desk.password("agent"), "admin", desk.password("admin")]
    browse(servers, "helpdesk", desk.origin, *credentials)
    key = desk.api_key("agent")
    page = httpx.get(f"{desk.origin}/oauth/apps", headers=key, trust_env=False, timeout=60)
    assert page.headers["location"].startswith("/login?")


@pytest.mark.parametrize("journey", ["upstream", "single_page"])
def test_an_app_with_no_cookie_of_its_own(servers: Servers, journey: str) -> None:
    # To a browser, this host and 127.0.0.1 are different sites.
    port = free_port()
    origin, value = f"http://localhost:{port}", "1"
    if journey == "upstream":
        callback = f"{origin}/oauth/callback"
        provider = OidcProvider(servers.folder(), [signing_key("a")], callback=callback)
        value = servers.start(provider).url
    servers.testbed(port, sign_in=True, resource=f"{origin}/mcp", **{journey: value})
    browse(servers, journey, origin)
