"""Has each writer fill a store of each kind, and saves them in the folder of this version."""

import json
import re
import shutil
import sqlite3
import subprocess
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from fill_testbed import fill
from writer import AHEAD, Writer

from harness.frozen import Store, clock_ahead
from harness.paths import ROOT, binary, program
from harness.postgres import Postgres
from harness.servers import Servers

#: Comments, and what only some versions of psql and the server know.
UNPORTABLE = re.compile(r"--|$|\\(un)?restrict |SET transaction_timeout")


def save_sqlite(file: Path, folder: Path) -> None:
    """As one file, with its write-ahead log folded in."""
    with closing(sqlite3.connect(file)) as store:
        store.execute("VACUUM INTO ?", [str(folder / "sqlite.db")])


def save_postgres(url: str, folder: Path) -> None:
    command = [program("pg_dump"), "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command, text=True).split("\n")
    kept = (line for line in lines if not UNPORTABLE.match(line))
    (folder / "postgres.sql").write_text("\n".join(kept) + "\n")


def freeze_app(folder: Path, scratch: Path, postgres: Postgres) -> None:
    file, database = scratch / "app.db", postgres.create_database()
    for name, url in ("sqlite", f"sqlite://{file}?mode=rwc"), ("postgres", database):
        held = folder / f"{name}.json"
        subprocess.run([binary("examples/formats"), "write", url, held], check=True)
    save_sqlite(file, folder)
    save_postgres(database, folder)


def freeze_testbed(folder: Path, scratch: Path, postgres: Postgres) -> None:
    postgres.env = clock_ahead(AHEAD)
    postgres.restart()
    file, database = scratch / "testbed.db", postgres.create_database()
    stores = {"sqlite": Store(f"sqlite://{file}", None), "postgres": Store(database, postgres)}
    for name, store in stores.items():
        with closing(Servers(scratch)) as servers:
            held = fill(Writer(servers, store, postgres.env))
        (folder / f"{name}.json").write_text(json.dumps(held, indent=2) + "\n")
    save_sqlite(file, folder)
    save_postgres(database, folder)


def main() -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    release, postgres = ROOT / "tests/formats" / version, Postgres()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        frozen = scratch / "frozen"
        (frozen / "testbed").mkdir(parents=True)
        try:
            freeze_app(frozen, scratch, postgres.start())
            freeze_testbed(frozen / "testbed", scratch, postgres)
        finally:
            postgres.remove()
        shutil.copytree(frozen, release, dirs_exist_ok=True)
    print(f"Froze {release.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
