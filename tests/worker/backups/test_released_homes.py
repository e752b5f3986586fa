"""What users stored with any release must open whole, through the real migrations."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from datetime import datetime, timedelta
from importlib import import_module

import pytest
from django.apps import apps

from diagnosis.films import Finding, disputed
from labsite import audit
from labsite.models import ApiToken
from tests.worker.backups import released

pytestmark = pytest.mark.embedded


@pytest.mark.parametrize("archive", released.ARCHIVES, ids=lambda path: path.name)
def test_a_released_home_is_copied_upgraded_and_whole(archive, installation, tmp_path):
    answers, home = released.unpack(archive, installation), installation.home
    rows, files = released.rows(home), released.files(home)
    assert len(rows["diagnosis_result"]) > 3

    if "No migrations to apply" not in installation.run("migrate").stdout:
        (copy,) = (home / "backups").iterdir()
        assert copy.stat().st_mode & 0o077 == 0
        copy.rename(tmp_path / "smearlab.sqlite3")
        assert released.rows(tmp_path) == rows

    released.assert_has_rows(home, rows)
    assert released.files(home) == files
    assert_summaries_are_timed(released.rows(home))
    released.visit(installation, answers)


def assert_summaries_are_timed(rows):
    received = {row["id"]: row["created_at"] for row in rows["diagnosis_slide"]}
    assert rows["exports_slidesummary"]
    for row in rows["exports_slidesummary"]:
        start, end = map(datetime.fromisoformat, (received[row["slide_id"]], row["signed_at"]))
        assert row["minutes"] == (end - start) / timedelta(minutes=1)


@pytest.mark.parametrize("archive", released.BACKUPS, ids=lambda path: path.name)
def test_a_releases_backup_is_restored_whole(archive, installation, tmp_path):
    answers = released.unpack(released.HOMES / archive.name, installation)
    rows, files = released.rows(installation.home), released.files(installation.home)
    del rows["backups_backup"]  # The backup added its own row.
    shutil.rmtree(installation.home)
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path, filter="data")

    installation.run("restore", tmp_path / "backup")
    released.assert_has_rows(installation.home, rows)
    assert released.files(installation.home) == files
    released.visit(installation, answers)


def test_results_whose_thick_film_changes_their_figures_are_listed(installation):
    released.unpack(released.HOMES / "0.2.0.tar.xz", installation)
    clear = {"outcome": "none_seen", "asexual": 0, "per_ul": 0, "urgent": False}
    signed = [
        (clear, 480),
        (clear, 320_000),
        (clear | {"outcome": "positive", "gametocytes": 2}, 900),
        ({"outcome": "positive", "asexual": 2, "per_ul": 250_000, "urgent": True}, 900),
    ]
    with closing(sqlite3.connect(installation.home / "smearlab.sqlite3")) as database, database:
        database.execute("DROP TRIGGER diagnosis_result_no_update")
        for pk, (thin, per_ul) in enumerate(signed, 1):
            entry = json.dumps({"thick_film": "seen", "thick_film_per_ul": per_ul})
            database.execute(
                f"UPDATE diagnosis_result SET {', '.join(f'{name} = ?' for name in thin)}, "
                "snapshot = json_patch(snapshot, ?) WHERE id = ?",
                [*thin.values(), entry, pk],
            )
    installation.run("migrate")
    columns = ("slide_outcome", "slide_per_ul", "slide_urgent", "reclassified")
    rows = released.rows(installation.home)["diagnosis_result"][: len(signed)]
    assert [[row[name] for name in columns] for row in rows] == [
        ["positive", 480, False, True],
        ["positive", 320_000, True, True],
        ["positive", 900, False, True],
        ["positive", 250_000, True, False],
    ]


def test_stated_thick_films_and_urgent_counts_outlast_the_upgrade(installation):
    released.unpack(released.HOMES / "0.3.0.tar.xz", installation)
    tally = {"fields": 5, "white_cells": 200, "asexual": 7000, "gametocytes": 0}
    with closing(sqlite3.connect(installation.home / "smearlab.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO diagnosis_reading (site_id, slide_id, round, kind, version, species, "
            "thick_count, created_at) SELECT site_id, id, round, 'first', 1, '[]', ?, created_at "
            "FROM diagnosis_slide WHERE code = 'S-WAITS'",
            [json.dumps(tally)],
        )
    installation.run("migrate")
    rows = released.rows(installation.home)
    slides = {row["code"]: row for row in rows["diagnosis_slide"]}
    # Counted in photos, at the eyepiece, and stated.
    urgent = {code for code, slide in slides.items() if slide["counted_urgent"]}
    assert urgent == {"S-OPEN", "S-WAITS", "S-UNREAD"}

    readings = {row["slide_id"]: row["thick_count"] for row in rows["diagnosis_reading"]}
    for code, asexual in [("S-UNREAD", 0), ("S-STATED", 0), ("S-BOTH", 30)]:
        count = readings[slides[code]["id"]]
        assert (count["asexual"], count["stated_per_ul"]) == (asexual, 300_000)
    results = {row["id"]: Finding.from_dict(row["figures"]) for row in rows["diagnosis_result"]}
    stated, both = (results[slides[code]["result_id"]] for code in ("S-STATED", "S-BOTH"))
    assert (stated.per_ul, stated.urgent, both.per_ul, both.urgent) == (300_000, True, 480, False)
    # The entry that the tally outranked is still printed, and an amendment must choose.
    assert [count.per_ul for count in disputed(both.counts)] == [480, 300_000]


def test_an_upgrade_narrows_all_tokens_but_those_of_the_command_line(site, reviewer):
    for name, actor in [("command line", None), ("paired", reviewer)]:
        token = ApiToken.objects.create(user=reviewer, site=site, name=name, digest=name)
        audit.record("token.issued", token, site=site, actor=actor, after={"person": "reviewer"})
    import_module("labsite.migrations.0004_narrow_phone_tokens").narrow(apps, None)
    scopes = dict(ApiToken.objects.values_list("name", "scope"))
    assert scopes == {"command line": "full", "paired": "capture"}


def test_there_is_no_upgrade_without_its_copy(installation):
    released.unpack(released.ARCHIVES[0], installation)
    rows = released.rows(installation.home)
    (installation.home / "backups").touch()
    refused = installation.run("up", "--port", "0", check=False)
    assert "Not upgrading, because the backup failed" in refused.stderr
    assert released.rows(installation.home) == rows
