"""What a token of the embedded authorization server costs."""

from dataclasses import replace

from cost import ECHOED, SMALL
from harness.sign_in import SignInClient
from lab import Lab
from table import Table

JWT = "cached JWT"


def sign_in(lab: Lab) -> Table:
    table = Table("A sign-in token beside an outside issuer's", "thousands of instructions", JWT)
    for name, settings in [(JWT, {}), ("sign-in token", {"sign_in": 1})]:
        server = lab.ours(fillers=100, counted=True, **settings)
        request = lab.request(server, "tools/call", SMALL)
        if settings:
            tokens = SignInClient(f"http://127.0.0.1:{server.port}").connect("alice")
            request = replace(request, token=tokens["access_token"])
        table.add("`echo`, 50 B", name, lab.instructions(server, request, ECHOED) / 1000)
        lab.stop_servers()
    return table
