"""The proxies of docs/deployment.md, run from the text of that page."""

import re
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.caddy import Caddy
from harness.client import Client
from harness.paths import ROOT, program
from harness.ports import free_port, is_listening
from harness.servers import Servers
from harness.testbed import Testbed

#: Seconds. Stands in for the page's 60, so that a short tool outlives it.
READ_TIMEOUT = 3

#: Changes to the page's nginx configuration.
HTTP10_UPSTREAM = {"proxy_http_version 1.1;": "", 'proxy_set_header Connection "";': ""}
GZIP_EVENTS = {"gzip_types application/json;": "gzip_types application/json text/event-stream;"}


def in_location(directives: str) -> dict[str, str]:
    return {"location / {": f"location / {{ {directives}"}


@dataclass(frozen=True)
class Proxy:
    url: str
    certificate: Path | None = None

    def client(self, headers: dict[str, str] | None = None) -> Client:
        """Speaks HTTP/2 where there is TLS."""
        verify = ssl.create_default_context(cafile=self.certificate) if self.certificate else None
        return Client(self.url, headers=headers, http2=verify is not None, verify=verify)


def documented_nginx(
    servers: Servers, testbed: Testbed, *, tls: bool = False, changes: dict[str, str] | None = None
) -> Proxy:
    folder, address = servers.folder(), f"127.0.0.1:{free_port()}"
    certificate, key = self_signed(folder)
    local = {
        "127.0.0.1:3000": testbed.address,
        "listen 443 ssl http2;": f"listen {address} {'ssl http2' if tls else ''};",
        "/etc/ssl/mcp/fullchain.pem": str(certificate),
        "/etc/ssl/mcp/privkey.pem": str(key),
        "proxy_read_timeout 60s;": f"proxy_read_timeout {READ_TIMEOUT}s;",
    }
    # The page has a whole `server` block, so the one that `nginx` makes goes unused.
    servers.nginx("return 404;", http=_changed(_block("nginx"), local | (changes or {})))
    return Proxy(f"https://{address}/mcp", certificate) if tls else Proxy(f"http://{address}/mcp")


def documented_caddy(servers: Servers, testbed: Testbed, *, tls: bool = False) -> Proxy:
    _, *site, _ = _changed(_block("caddyfile"), {"127.0.0.1:3000": testbed.address}).splitlines()
    folder = servers.folder()
    pair = self_signed(folder) if tls else None
    caddy = servers.start(Caddy(folder, "\n".join(site), tls=pair))
    return Proxy(caddy.url, pair[0] if pair else None)


def documented_haproxy(servers: Servers, testbed: Testbed, *, tls: bool = False) -> Proxy:
    folder, port = servers.folder(), free_port()
    certificate, key = self_signed(folder)
    (folder / "site.pem").write_text(certificate.read_text() + key.read_text())
    secure = "ssl crt /etc/ssl/mcp/site.pem alpn h2,http/1.1"
    local = {
        "127.0.0.1:3000": testbed.address,
        "bind :443": f"bind 127.0.0.1:{port}",
        secure: secure.replace("/etc/ssl/mcp", str(folder)) if tls else "",
        "timeout server 60s": f"timeout server {READ_TIMEOUT}s",
    }
    (folder / "haproxy.cfg").write_text(_changed(_block("haproxy"), local))
    # Left alone, it sizes its tables by the limit on open files.
    command = [program("haproxy"), "-db", "-n", "200", "-f", str(folder / "haproxy.cfg")]
    servers.process(command, ready=lambda: is_listening(port))
    url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/mcp"
    return Proxy(url, certificate if tls else None)


#: Set-ups that must work, by name.
GOOD_PROXIES = {
    "nginx": documented_nginx,
    "nginx-http1.0": lambda *pair: documented_nginx(*pair, changes=HTTP10_UPSTREAM),
    "nginx-tls-http2": lambda *pair: documented_nginx(*pair, tls=True),
    "caddy": documented_caddy,
    "haproxy": documented_haproxy,
    "haproxy-tls-http2": lambda *pair: documented_haproxy(*pair, tls=True),
}


def _block(language: str) -> str:
    page = (ROOT / "docs/deployment.md").read_text()
    [block] = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page)
    return str(block)


def _changed(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        assert old in text, f"docs/deployment.md no longer has {old!r}"
        text = text.replace(old, new)
    return text


def self_signed(folder: Path) -> tuple[Path, Path]:
    command = """req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1
        -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1
        -addext basicConstraints=critical,CA:FALSE -out cert.pem -keyout key.pem"""
    openssl = [program("openssl"), *command.split()]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
