import sqlite3
from contextlib import closing

import pytest

from tests.worker.backups import released


@pytest.mark.embedded
def test_an_interrupted_upgrade_keeps_its_true_copy_and_one_command_returns_to_it(installation):
    released.unpack(released.ARCHIVES[0], installation)
    home, rows = installation.home, released.rows(installation.home)
    assert "No upgrade" in installation.run("go-back", "--yes", check=False).stderr

    installation.run("migrate", "labsite")  # As far as it got before the power failed.
    assert released.rows(home) != rows
    (copy,) = (home / "backups").iterdir()
    assert str(copy) in installation.run("add-site", "since").stderr
    assert list((home / "backups").iterdir()) == [copy]

    assert "add --yes" in installation.run("go-back", check=False).stderr
    installation.run("go-back", "--yes")
    assert released.rows(home) == rows
    (replaced,) = (home / "backups").glob("before-restore*.sqlite3")
    with closing(sqlite3.connect(replaced)) as database:
        assert ("since",) in database.execute("SELECT code FROM labsite_site")

    # The earlier release is used for a while, so the next upgrade needs a new copy.
    with closing(sqlite3.connect(home / "smearlab.sqlite3")) as database, database:
        database.execute("UPDATE labsite_site SET name = 'Renamed'")
    rows = released.rows(home)
    assert "No upgrade" in installation.run("go-back", "--yes", check=False).stderr
    assert released.rows(home) == rows
    installation.run("migrate", "labsite")
    installation.run("go-back", "--yes")
    assert released.rows(home) == rows


def test_postgresql_goes_back_too(postgres_url, installation):
    installation.environment["DATABASE_URL"] = postgres_url
    installation.run("add-site", "earlier")
    installation.run("migrate", "sessions", "zero")
    installation.run("add-site", "since")
    installation.run("go-back", "--yes")
    assert "[ ] 0001_initial" in installation.run("showmigrations", "sessions").stdout
    installation.run("add-site", "since")
    assert "already exists" in installation.run("add-site", "earlier", check=False).stderr
