"""`analyse`, `classify`, `evaluate` and `bench`, run as a user runs them."""

import json
import sys
import tarfile

import pytest
from PIL import Image

from benchmarks.harness.installation import MANAGE
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.smears import write_coco, write_cutouts

# Stops every attempt to reach out or to run pip before it starts, and records it.
GUARDED = f"""
import runpy, sys

OUTGOING = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")

def guard(event, arguments):
    if event in OUTGOING or (event == "subprocess.Popen" and "pip" in str(arguments[1])):
        print("ATTEMPT", event, arguments, file=sys.__stderr__)
        raise OSError("no network")

sys.addaudithook(guard)
runpy.run_path({str(MANAGE)!r}, run_name="__main__")
"""

pytestmark = pytest.mark.embedded


@pytest.fixture
def smearlab(installation, tmp_path):
    """Each run is also checked to need no network and no home. Telemetry would rest under CI."""
    installation.command = [sys.executable, "-c", GUARDED]
    for name in ("CI", "GITHUB_ACTIONS", "YOLO_OFFLINE"):
        installation.environment.pop(name, None)
    installation.environment["HOME"] = str(tmp_path)

    def run(*arguments, check=True):
        done = installation.run(*arguments, check=check)
        assert "ATTEMPT" not in done.stderr
        assert not installation.home.exists()
        return done

    return run


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "field one.jpg"
    path.write_bytes(encode(draw_field(1, red_cells=30, infected=3).pixels))
    return path


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.starter
def test_analyse_prints_a_line_a_file_and_goes_on_past_bad_ones(smearlab, photo, tmp_path):
    (tmp_path / "scan.jpg").write_bytes(b"%PDF-1.7")
    done = smearlab(
        "analyse", "--json", tmp_path / "scan.jpg", tmp_path / "lost.jpg", photo, check=False
    )
    pdf, lost, good = lines(done)
    assert done.returncode == 1
    assert set(pdf) == set(lost) == {"file", "error"}
    assert "not an image" in pdf["error"]
    cells = good.pop("cells")
    width, height = Image.open(photo).size
    assert good == {
        "file": str(photo),
        "width": width,
        "height": height,
        "bundle": Bundle.open(STARTER).name,
        "film": "thin",
        "red_cells": 30,
        "infected": 3,
        "white_cells": 1,
        "flags": [],
    }
    assert {tuple(cell) for cell in cells} == {("box", "label", "p_infected")}


@pytest.mark.starter
def test_overlays_of_files_with_one_name_are_both_kept(smearlab, photo, tmp_path):
    done = smearlab("analyse", "--overlay", tmp_path / "out", photo, photo)
    assert done.stdout.count("30 red cells, 3 suspected infected") == 2
    overlays = list((tmp_path / "out").iterdir())
    assert [Image.open(path).size for path in overlays] == [Image.open(photo).size] * 2
    assert overlays[0].read_bytes() != photo.read_bytes()


def test_a_missing_bundle_is_a_message(smearlab, photo, tmp_path):
    done = smearlab("analyse", "--bundle", tmp_path, photo, check=False)
    assert done.returncode == 1
    assert "not a whole bundle" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.starter
def test_classify_tells_cut_out_cells_apart(smearlab, tmp_path):
    files = sorted(write_cutouts(tmp_path / "cells", [1]).rglob("*.png"))
    answers = lines(smearlab("classify", "--json", *files))
    assert [answer["file"] for answer in answers] == list(map(str, files))
    assert [answer["p_infected"] > 0.5 for answer in answers] == [True] * 10 + [False] * 14


@pytest.mark.starter
def test_evaluate_reports_each_set_and_the_pool(smearlab, tmp_path):
    sets = [write_coco(tmp_path / name, [seed]) for seed, name in enumerate("ab")]
    with tarfile.open(tmp_path / "cells.tar.gz", "w:gz") as archive:
        archive.add(write_cutouts(tmp_path / "cells", [1]), "cells")
    sets.append(tmp_path / "cells.tar.gz")
    reports = json.loads(smearlab("evaluate", "--json", *sets).stdout)["sets"]
    assert reports["pooled"]["cell"]["sensitivity"]["total"] == 16
    assert reports["pooled"]["cell"]["accuracy"]["value"] > 0.95
    assert reports["pooled"]["image"]["specificity"]["value"] is None
    assert reports[str(sets[2])]["auc"] == 1
    assert "100.0% (67.6–100.0), 8/8" in smearlab("evaluate", sets[0]).stdout


def test_bench_times_both_pipelines_in_one_run(smearlab, photo):
    report = json.loads(smearlab("bench", "--json", "--rounds", "1", photo).stdout)
    assert report["on"] == "1 photos"
    assert report["speedup"] == report["seconds"]["reference"] / report["seconds"]["smearlab"]
