"""What a DPoP proof costs, in signature checks."""

from dataclasses import replace
from functools import partial

from cost import ECHOED, SMALL
from harness.dpop import DpopKey
from lab import RESOURCE, Lab
from table import Table
from wire import Connection, Request, require


def call(request: Request, key: DpopKey, token: str, connection: Connection) -> None:
    _, body = connection.exchange(replace(request, headers=key.headers(RESOURCE, token)))
    require(ECHOED.encode() in body, body)


def refused(request: Request, token: str, proof: str, cause: bytes, connection: Connection) -> None:
    headers = {"Authorization": f"DPoP {token}", "DPoP": proof}
    _, body = connection.exchange(replace(request, headers=headers), 401)
    require(cause in body, body)


def dpop(lab: Lab) -> Table:
    """A signature check is the difference between a refusal just after it and one just before."""
    table = Table("A call with a DPoP proof", "thousands of instructions")
    for store, algorithms in [("memory", ["ES256", "EdDSA", "RS256"]), ("postgres", ["ES256"])]:
        shared = store != "memory" and {"store": lab.database(store), "state_key": "5a" * 32}
        server = lab.ours(fillers=100, counted=True, **shared or {})
        plain = lab.instructions(server, lab.request(server, "tools/call", SMALL), ECHOED)
        request = replace(lab.request(server, "tools/call", SMALL), token="")
        for algorithm in algorithms:
            key, row = DpopKey(algorithm), f"{algorithm}, {store}"
            token = lab.issuer.token(RESOURCE, cnf={"jkt": key.thumbprint})
            whole = lab.count(server, partial(call, request, key, token))
            signature = key.proof(RESOURCE).rsplit(".", 1)[1]
            forged = f"{key.proof(RESOURCE, token).rsplit('.', 1)[0]}.{signature}"
            after, before = (
                lab.count(server, partial(refused, request, token, proof, cause))
                for proof, cause in [
                    (forged, b"not signed"),
                    (key.proof(RESOURCE, token, typ="JWT"), b"typ"),
                ]
            )
            table.add(row, "plain call", plain / 1000)
            table.add(row, "signature check", (after - before) / 1000)
            table.add(row, "with a proof", whole / 1000)
            table.note(row, "added, in checks", f"{(whole - plain) / (after - before):.2f}")
        lab.stop_servers()
    return table
