"""Fixtures that run the real product: `smearlab up` and its commands, in processes of their own."""

import os

import pytest

from benchmarks.harness import servers
from benchmarks.harness.installation import Installation


@pytest.fixture
def installation(tmp_path):
    """A fresh home of the test's own, with nothing running yet."""
    installation = Installation(tmp_path)
    yield installation
    installation.stop()


@pytest.fixture(scope="session")
def _template(tmp_path_factory):
    template = Installation(tmp_path_factory.mktemp("template"))
    template.run("migrate")
    return template


@pytest.fixture
def migrated(installation, _template):
    """An installation whose database is already made."""
    installation.copy_database(_template)
    return installation


@pytest.fixture(scope="session")
def server(tmp_path_factory, _template):
    """One running `up` for each pytest process. Each test should add a site of its own."""
    installation = Installation(tmp_path_factory.mktemp("server"))
    installation.copy_database(_template)
    if servers.ON_SERVERS:
        installation.environment |= servers.new_bucket(os.environ["TEST_S3_URL"])
    try:
        installation.start()
        yield installation
    finally:
        installation.stop()
