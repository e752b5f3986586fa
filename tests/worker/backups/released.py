"""The homes of earlier releases, and a home's contents in a form that can be compared."""

import hashlib
import json
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

HOMES = Path(__file__).with_name("homes")
ARCHIVES = sorted(HOMES.glob("*.tar.xz"))
# The folder that each release's own `smearlab backup` made of its home.
BACKUPS = sorted(Path(__file__).with_name("made_by_releases").glob("*.tar.xz"))
BOOKKEEPING = {"django_migrations", "sqlite_sequence", "sqlite_stat1", "sqlite_stat4"}
# When a waiting field is next sent to a worker, and two defaults of retraining.
CHANGED_BY_MIGRATIONS = {"status_at", "retention", "learning_rate"}
# What the record of deployments replaced, and copies of figures that results still hold.
DROPPED_TABLES = {"diagnosis_bundlepin"}
DROPPED_COLUMNS = {
    "diagnosis_analysis": "cautions",  # The models’ doubts, which block nothing now.
    "diagnosis_bundleversion": "promoted_at",
    "diagnosis_deployment": "is_undone",
    "exports_slidesummary": """
        thin_photos_outcome red_cells suspects confirmed dismissed missed
        thick_fields thick_suspects thick_confirmed thick_dismissed thick_missed
    """,
}
# Sentences for people, which a release may reword.
WORDING = {"headline", "details", "cautions"}
# The figures that results and findings kept for the thin film, beside the whole slide's.
THIN_FIGURES = {"red_cells", "asexual", "gametocytes", "unsure", "red_cells_per_ul"}
THIN_FIGURES |= {"percent", "percent_low", "percent_high"}


def unpack(archive, installation):
    """Returns what that release answered about the home."""
    with tarfile.open(archive) as opened:
        opened.extractall(installation.home.parent, filter="data")
    return json.loads((installation.home.parent / "answers.json").read_text())


def rows(home):
    """Straight from SQLite, so that no code under test stands between."""
    with closing(sqlite3.connect(home / "smearlab.sqlite3")) as database:
        database.row_factory = lambda cursor, row: {
            column[0]: _parsed(value)
            for column, value in zip(cursor.description, row, strict=True)
            if column[0] not in CHANGED_BY_MIGRATIONS
        }
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: database.execute(f"SELECT * FROM {name} ORDER BY 1").fetchall()
            for name in {each["name"] for each in names} - BOOKKEEPING
        }


def assert_has_rows(home, expected):
    found = _as_released(rows(home), expected)
    for table in expected.keys() - {"auth_permission", "django_content_type"}:  # These grow.
        if table not in DROPPED_TABLES:
            dropped = DROPPED_COLUMNS.get(table, "").split()
            kept = [{k: v for k, v in row.items() if k not in dropped} for row in expected[table]]
            assert cut_to(found[table], kept) == kept, table


def _as_released(found, expected):
    """Copy what migrations have moved back to where the release kept it."""
    if (changes := expected.get("diagnosis_deployment")) is not None:
        # A pin has become a further change, unless it was on the model of the site's last one.
        pins = {(row["site_id"], row["bundle_id"]) for row in expected["diagnosis_bundlepin"]}
        now = found["diagnosis_deployment"]
        assert {(row["site_id"], row["bundle_id"]) for row in now if row["is_pinned"]} == pins
        del now[len(changes) :]
    for row in found.get("continual_run", ()):
        if "gate_results" in row:
            row["recalled_fields"] = row["replayed_fields"]
            row["findings"] = [each | {"finding": each["outcome"]} for each in row["gate_results"]]
    old_readings = {row["id"]: row for row in expected["diagnosis_reading"]}
    old_results = {row["id"]: row for row in expected["diagnosis_result"]}
    for row in found["diagnosis_result"]:
        figures, old = row.get("figures"), old_results[row["id"]]
        if figures:
            row |= _thin_as_released(figures, old) | {"thick": figures["films"]["thick"]}
            row["density_from"] = figures["density_from"]
            row["slide_inconclusive_because"] = figures["inconclusive_because"]
    stated = {}
    for row in found["diagnosis_reading"]:
        count, old = row.get("thick_count") or {}, old_readings.get(row["id"], {}).get("finding")
        if "stated" in count:
            stated[row["slide_id"]] = count.pop("stated"), count.pop("stated_per_ul", None)
            row["thick_count"] = count if any(count.values()) else None
        if old and "films" not in old:
            row["finding"] = _thin_as_released(row["finding"], old)
        elif old and old["films"]["thin"]:
            row["finding"]["films"]["thin"] = _thin_as_released(row["finding"], {})
    # A slide's entry got a reading to hold it.
    found["diagnosis_reading"] = found["diagnosis_reading"][: len(old_readings)]
    for row in found["diagnosis_slide"]:
        row["thick_film"], row["thick_film_per_ul"] = stated.get(row["id"], ("", None))
        row["state"] = "withdrawn" if row["state"] == "void" else row["state"]
    return found


def _thin_as_released(finding, old):
    if thin := finding["films"]["thin"]:
        return thin | {"urgent": (thin["percent"] or 0) >= 5}
    assert not old["red_cells"]
    unread = ("per_ul", "per_ul_low", "per_ul_high", "missed_per_ul", "inconclusive_because")
    return {name: old[name] for name in (*THIN_FIGURES, *unread, "urgent", "outcome")}


def files(home):
    paths = [*home.glob("media/sites/**/*"), *home.glob("bundles/**/*"), home / "secret-key"]
    return {
        str(path.relative_to(home)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_file()
    }


def cut_to(found, expected):
    """`found` without the keys that later releases added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: cut_to(found[key], value) for key, value in expected.items() if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [cut_to(*pair) for pair in zip(found, expected, strict=True)]
    return found


def visit(installation, answers):
    """Ask this release what the old one was asked, and go on working in the home."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.worker.backups.visit"],
        input=json.dumps(answers),
        env=installation.environment,
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    expected = _as_now(_without_wording(answers["json"]))
    differences = list(_differences(found["json"], expected))
    assert not differences, "\n".join(differences)
    assert found["photos"] == answers["photos"]


def _as_now(value):
    """An old answer, after the changelog's upgrade steps."""
    if not isinstance(value, dict):
        return [_as_now(each) for each in value] if isinstance(value, list) else value
    value = {key: _as_now(each) for key, each in value.items()}
    if "signed_at" in value:
        del value["thick_film"], value["thick_film_per_ul"]
    if "urgent" in value and THIN_FIGURES & value.keys():
        thin = {name: value.pop(name) for name in THIN_FIGURES & value.keys()}
        value.setdefault("films", {"thin": thin if thin["red_cells"] else None})
    return value


def _differences(found, expected, path=""):
    if isinstance(found, dict) and isinstance(expected, dict):
        if path.startswith(" /api/v1/reviews/") and "cells" in expected:
            # A later release may list further cells for the reviewer to look at.
            found, expected = (
                {**each, "cells": {cell["id"]: cell for cell in each["cells"]}}
                for each in (found, expected)
            )
        for key, value in expected.items():
            yield from _differences(found.get(key, "(missing)"), value, f"{path} {key}")
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from _differences(*pair, f"{path} {index}")
    elif found != expected:
        yield f"{path}: {expected!r} became {found!r}"


def _without_wording(value):
    if isinstance(value, dict):
        return {key: _without_wording(each) for key, each in value.items() if key not in WORDING}
    return [_without_wording(each) for each in value] if isinstance(value, list) else value


def _parsed(value):
    """PostgreSQL spaces and orders JSON in its own way."""
    is_json = isinstance(value, str) and value.startswith(("{", "["))
    return json.loads(value) if is_json else value
