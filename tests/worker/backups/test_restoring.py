"""With the real commands, on the home of the oldest release. So each restore is an upgrade too."""

import shutil
import sqlite3
from contextlib import closing

import psycopg2
import pytest

from benchmarks.harness.installation import Installation
from labsite import home as homes
from tests.worker.backups import released
from worker.backups import layout


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A home that was never upgraded, and its backup. Tests only read them."""
    installation = Installation(tmp_path_factory.mktemp("old"), embedded=True)
    installation.answers = released.unpack(released.ARCHIVES[0], installation)
    installation.backups = installation.home.with_name("backups")
    installation.run("backup", installation.backups)
    return installation


def assert_same_data(home, original):
    released.assert_has_rows(home, released.rows(original))
    assert released.files(home) == released.files(original)


@pytest.mark.embedded
def test_a_restore_that_was_cut_off_keeps_the_home_shut_and_then_gives_everything(
    old, installation
):
    home = installation.home
    homes.create(home)
    (home / "bundles").touch()  # The images go in, and then this is in the way.
    assert (
        "The restore did not finish" in installation.run("restore", old.backups, check=False).stderr
    )
    assert "did not finish" in installation.run("migrate", check=False).stderr
    (home / "bundles").unlink()

    installation.run("restore", old.backups)
    assert_same_data(home, old.home)
    private = [home, home / "secret-key", *home.glob("media/**/*")]
    assert [path for path in private if path.stat().st_mode & 0o077] == []
    released.visit(installation, old.answers)


@pytest.mark.embedded
def test_an_older_backup_does_not_bring_an_erased_patient_back(old, installation):
    released.unpack(released.ARCHIVES[0], installation)
    installation.run("erase-patient", "KSM-001", "--site", "kisumu", "--yes")
    left = released.files(installation.home)
    assert len(left) == len(released.files(old.home)) - 6
    (installation.home / "media/sites/1/fields/taken-since.jpg").touch()

    assert "stay erased: 1" in installation.run("restore", old.backups, "--replace").stdout
    assert released.files(installation.home) == left
    assert [path.name[:14] for path in (installation.home / "backups").iterdir()] == [
        "before-restore"
    ]

    held = b"".join(path.read_bytes() for path in installation.home.rglob("*.sqlite3*"))
    assert [text in held for text in (b"KSM-003", b"KSM-001", b"Ward of")] == [True, False, False]
    trail = released.rows(installation.home)["labsite_auditentry"]
    assert [entry["action"] for entry in trail].count("patient.erased") == 1


@pytest.mark.embedded
def test_a_damaged_database_is_replaced_and_a_damaged_photo_stops_nothing(
    old, installation, tmp_path
):
    backups = shutil.copytree(old.backups, tmp_path / "backups")
    field = released.rows(old.home)["diagnosis_field"][0]
    next(backups.glob(f"files/*/{field['image_sha256']}")).write_bytes(b"rot")
    homes.create(installation.home)
    (installation.home / "smearlab.sqlite3").write_bytes(b"not a database" * 99)

    done = installation.run("restore", backups, "--replace", check=False)
    assert (done.returncode, "The rest is restored" in done.stderr) == (1, True)
    assert f"{field['image']}: altered" in done.stdout
    lost = released.files(old.home).keys() - released.files(installation.home).keys()
    assert lost == {f"media/{field['image']}"}
    assert len(released.rows(installation.home)["diagnosis_result"]) > 3


def test_a_clinic_moves_to_postgresql_whole_and_can_come_back(postgres_url, old, tmp_path):
    clinic = Installation(tmp_path / "clinic", embedded=True)
    released.unpack(released.ARCHIVES[0], clinic)
    clinic.environment["DATABASE_URL"] = postgres_url
    with closing(sqlite3.connect(clinic.home / "smearlab.sqlite3")) as worker:
        worker.execute("UPDATE sqlite_sequence SET seq = 900 WHERE name = 'diagnosis_field'")
        worker.commit()
        assert "is in use" in clinic.run("move-to-postgresql", check=False).stderr
    assert "Moved" in clinic.run("move-to-postgresql").stdout

    back = Installation(tmp_path / "back", embedded=True)
    clinic.run("backup", tmp_path / "backups")
    back.run("restore", tmp_path / "backups")
    assert_same_data(back.home, old.home)
    with closing(sqlite3.connect(back.home / "smearlab.sqlite3")) as database:
        assert ("diagnosis_field", 900) in database.execute("SELECT * FROM sqlite_sequence")

    released.visit(clinic, old.answers)
    del clinic.environment["DATABASE_URL"]
    assert "Set DATABASE_URL" in clinic.run("up", "--port", "0", check=False).stderr


def test_postgresql_and_a_bucket_are_restored_backed_up_upgraded_and_taken_back(
    bucket, old, installation, tmp_path
):
    installation.environment.update(bucket)
    installation.run("restore", old.backups)
    assert not (installation.home / "media").exists()
    installation.run("migrate", "sessions", "zero")
    assert "Upgrading the database" in installation.run("add-site", "newer").stderr
    (copy,) = (installation.home / "backups").iterdir()
    url = installation.environment["DATABASE_URL"]
    with closing(psycopg2.connect(url)) as database, database:
        database.cursor().execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('labsite', '9999', now())"
        )

    assert "database alone" in installation.run("restore", copy, "--replace").stdout
    installation.run("backup", tmp_path / "again")
    assert layout.find(tmp_path / "again")[1][0].open().database.rows["labsite_site"] == 2
    pools = [{p.name for p in each.glob("files/*/*")} for each in (tmp_path / "again", old.backups)]
    assert pools[0] == pools[1]
