"""The wheel, and a clinic's main job on what `pip install .` gives."""

import json
import shutil
import subprocess
import sys
import zipfile

import psutil
import pytest
import requests

from benchmarks.harness.installation import MANAGE, wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.api.remote import Remote

ROOT = MANAGE.parent
PACKAGES = ("labsite", "diagnosis", "xai", "continual", "worker")
pytestmark = pytest.mark.embedded


def package_files(root):
    files = (path for package in PACKAGES for path in (root / package).rglob("*"))
    kept = (path for path in files if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(root).as_posix() for path in kept}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, source / package, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def venv(request, tmp_path_factory):
    if not request.config.getoption("--plain-install"):
        pytest.skip("Installs packages: make test-plain")
    folder, wheel = tmp_path_factory.mktemp("venv"), request.getfixturevalue("wheel")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = ["install", "--quiet", "--constraint", ROOT / "requirements.lock", wheel]
    subprocess.run([folder / "bin/pip", *install], cwd=folder, check=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def clinic(venv, installation, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    installation.command = [venv / "bin/smearlab"]
    for name in ("PYTHONPATH", "SMEARLAB_EXPLAIN_AHEAD"):
        installation.environment.pop(name, None)
    return installation


def test_the_wheel_holds_every_file(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == package_files(ROOT)


def test_the_install_is_under_a_gigabyte_and_has_no_torch(venv):
    size = sum(path.lstat().st_size for path in venv.rglob("*"))
    print(f"Installed: {size / 1e6:.0f} MB")
    assert size < 1e9
    assert not list(venv.glob("lib/*/site-packages/torch*"))


@pytest.mark.parametrize(
    "command",
    [["train", "data", "out"], ["study", "cells"], ["bench", "."], ["continual", "a", "b"]],
)
def test_a_command_that_needs_the_extra_says_so_in_one_line(clinic, command):
    done = clinic.run(*command, check=False)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "[learn]" in line


def test_a_bundle_on_the_hub_names_its_extra(clinic, tmp_path):
    (tmp_path / "field.jpg").write_bytes(encode(draw_field(1).pixels))
    done = clinic.run("analyse", "--bundle", "hf://lab/smears", "field.jpg", check=False)
    (line,) = done.stderr.splitlines()
    assert "[hub]" in line


def test_a_photo_becomes_a_map_and_a_signed_result(clinic, tmp_path):
    photo = encode(draw_field(1, infected=3).pixels)
    (tmp_path / "field.jpg").write_bytes(photo)
    assert "evaluate" in clinic.run("--help").stdout
    analysed = json.loads(clinic.run("analyse", "--json", "field.jpg").stdout)
    clinic.start()
    french = requests.get(f"{clinic.url}/sign-in/", headers={"Accept-Language": "fr"})
    assert "Se connecter" in french.text
    assert requests.get(f"{clinic.url}/static/labsite/base.css").status_code == 200

    clinic.run("add-site", "clinic")
    api = Remote(clinic.url, clinic.add_user("amina", "clinic", "admin"))
    field = api.upload("clinic", "P1", "S1", photo).json()
    path = f"fields/{field['id']}"
    wait_for(lambda: api.get(path)["status"] == "done", "the analysis")
    assert api.get(path)["red_cells"] == analysed["red_cells"]
    review = api.post(f"slides/{api.get(path)['slide_id']}/review")
    suspect, *others = (cell["id"] for cell in review["cells"] if cell["undecided"])

    def first_map():
        (cell,) = api.get("explanations", cells=[suspect], methods=["score_cam"])
        (drawn,) = cell["explanations"]
        assert drawn["status"] != "failed", drawn["error"]
        return drawn["map"]

    wait_for(first_map, "the map that is drawn ahead")
    result = api.sign(
        review,
        {"type": "verdict", "field": field["id"], "name": "accepted"},
        {"type": "label", "cells": [suspect], "name": "infected"},
        {"type": "dismiss", "cells": others},
        {"type": "species", "species": ["falciparum"]},
    )
    assert result["finding"]["outcome"] == "positive"
    assert api.request("GET", f"results/{result['id']}/pdf").content.startswith(b"%PDF")
    assert "clinic" in clinic.run("learn", "--site", "clinic").stdout.lower()

    memory = sum(psutil.Process(each.pid).memory_full_info().pss for each in clinic.processes())
    print(f"Memory of all processes: {memory / 1e6:.0f} MB")
    assert memory < 2e9
    assert "Traceback" not in clinic.log.read_text()
