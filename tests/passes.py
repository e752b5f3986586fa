"""The two passes: every test on the embedded defaults, then the ones that store on real servers."""

import os
import shutil

import pytest

from benchmarks.harness import servers
from labsite import storage_settings

STORING = {"_django_db_helper", "db", "transactional_db", "installation", "server"}
ON_SERVERS_ONLY = {"postgres_url", "bucket"}


def pytest_addoption(parser):
    parser.addoption("--plain-install", action="store_true", help="also install a wheel with pip")


def pytest_configure(config):
    config.addinivalue_line("markers", "embedded: left out of the pass on real servers")
    config.addinivalue_line("markers", "needs(*programs): beyond the README's prerequisites")


def pytest_runtest_setup(item):
    """Skip a test whose programs are missing. The second pass has them all, so there it fails."""
    needed = [name for marker in item.iter_markers("needs") for name in marker.args]
    if missing := [name for name in needed if not shutil.which(name)]:
        give_up = pytest.fail if servers.ON_SERVERS else pytest.skip
        give_up(f"Needs {' and '.join(missing)} on PATH: see .ci/install-tools.")


def pytest_collection_modifyitems(config, items):
    if servers.ON_SERVERS:
        config.hook.pytest_deselected(items=[item for item in items if not _uses_servers(item)])
        items[:] = filter(_uses_servers, items)
    # Files that start processes are the slowest. Begun last, one would keep the other cores idle.
    slow = {item.path for item in items if {"installation", "server"} & set(item.fixturenames)}
    items.sort(key=lambda item: item.path not in slow)


def _uses_servers(item):
    fixtures = set(item.fixturenames)
    if fixtures & ON_SERVERS_ONLY or item.get_closest_marker("needs"):
        return True
    # A browser sees the same pages on any database.
    if item.get_closest_marker("embedded") or "browser" in fixtures:
        return False
    return bool(fixtures & STORING or item.get_closest_marker("django_db"))


def _server(variable):
    if not servers.ON_SERVERS:
        pytest.skip("Needs real servers: make test-servers")
    return os.environ[variable]


@pytest.fixture
def postgres_url():
    """A new, empty database."""
    return servers.new_postgres_database(_server("TEST_POSTGRES_URL"))


@pytest.fixture
def bucket(settings):
    """Keeps this process's files in a new bucket. Gives the variables that do so for another."""
    variables = servers.new_bucket(_server("TEST_S3_URL"))
    settings.SMEARLAB_S3_URL = variables["SMEARLAB_S3_URL"]
    settings.STORAGES = storage_settings.storages(variables)
    return variables
