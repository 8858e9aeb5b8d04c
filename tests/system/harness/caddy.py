"""Caddy, from a snippet of a Caddyfile."""

from pathlib import Path

from harness.paths import program
from harness.ports import free_port, is_listening
from harness.process import Process


class Caddy(Process):
    """`site` goes inside a site block. With `tls`, a certificate and its key, it speaks HTTP/3."""

    def __init__(
        self, folder: Path, site: str, port: int | None = None, tls: tuple[Path, Path] | None = None
    ) -> None:
        scheme = "https" if tls else "http"
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.origin = f"{scheme}://{self.address}"
        self.url = f"{self.origin}/mcp"
        (folder / "Caddyfile").write_text(f"""
            {{
                admin off
                auto_https off
            }}
            {scheme}://:{self.port} {{
                bind 127.0.0.1
                {f"tls {tls[0]} {tls[1]}" if tls else ""}
                {site}
            }}
        """)
        super().__init__(
            [program("caddy"), "run", "--config", "Caddyfile"],
            folder,
            env={"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": str(folder)},
            ready=lambda: is_listening(self.port),
        )
