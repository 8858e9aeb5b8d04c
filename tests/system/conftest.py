"""Fixtures that every system test can ask for."""

from collections.abc import Callable, Generator, Iterator

import pytest

from harness.crowd import Crowd
from harness.issuer import Issuer
from harness.postgres import Postgres
from harness.process import Process
from harness.servers import Servers
from harness.site import Site

LOG_TAIL = 8000


@pytest.fixture
def servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    servers = Servers(tmp_path_factory.mktemp("servers"))
    yield servers
    servers.close()


@pytest.fixture(scope="module")
def module_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    servers = Servers(tmp_path_factory.mktemp("servers"))
    yield servers
    servers.close()


@pytest.fixture(scope="session")
def issuer() -> Iterator[Issuer]:
    issuer = Issuer()
    yield issuer
    issuer.stop()


@pytest.fixture
def crowd(servers: Servers, issuer: Issuer) -> Crowd:
    return Crowd(servers, issuer)


@pytest.fixture(scope="session")
def cluster() -> Iterator[Postgres]:
    cluster = Postgres()
    yield cluster
    cluster.remove()


@pytest.fixture
def postgres(cluster: Postgres) -> Postgres:
    """The run's one cluster, running even if an earlier test stopped it."""
    return cluster if cluster.running else cluster.start()


@pytest.fixture
def database(postgres: Postgres) -> str:
    """The URL of an empty database."""
    return postgres.create_database()


@pytest.fixture(scope="module")
def sites(
    tmp_path_factory: pytest.TempPathFactory, issuer: Issuer, cluster: Postgres
) -> Iterator[Callable[..., Site]]:
    """Gives the module's site for a store and settings, with all its processes running."""
    made: dict[str, Site] = {}

    def site(store: str, **settings: object) -> Site:
        if not cluster.running:
            cluster.start()
        name = f"{store} {settings}"
        if name not in made:
            postgres = {"postgres": cluster, "sqlite": None}[store]
            made[name] = Site(tmp_path_factory.mktemp("site"), issuer, postgres, **settings)
        return made[name].revive()

    yield site
    for each in made.values():
        each.close()


@pytest.fixture(params=["postgres", "sqlite"])
def store(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def site(sites: Callable[..., Site], store: str) -> Site:
    """Runs the test on each store, or on those that it gives as its parameter `store`."""
    return sites(store, keep_alive_ms=100)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Function,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Turns a skip into a failure, and shows the servers' logs with each failure."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a system test may not be skipped: {report.longrepr}"
    if report.failed:
        for value in (item.funcargs or {}).values():
            for each in value.processes if isinstance(value, Servers) else [value]:
                if isinstance(each, Process):
                    report.sections.append((f"Log of {each.name}", each.log()[-LOG_TAIL:]))
    return report
