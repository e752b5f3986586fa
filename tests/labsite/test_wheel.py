import shutil
import subprocess
import sys
import zipfile

import pytest
import requests

from benchmarks.harness.installation import MANAGE

PACKAGES = ("labsite", "diagnosis", "xai", "continual", "worker")


def package_files(root):
    files = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {path.relative_to(root) for path in files if path.is_file()}


@pytest.mark.embedded
def test_the_wheel_holds_every_file_and_serves_outside_the_checkout(installation, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(MANAGE.parent / package, source / package, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(MANAGE.parent / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=source, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    assert package_files(installed) == package_files(source)

    installation.environment["PYTHONPATH"] = str(installed)
    installation.command = [sys.executable, "-P", "-c", "from labsite.cli import main; main()"]
    assert str(installed) in installation.run("findstatic", "labsite/base.css").stdout
    installation.start()
    french = requests.get(f"{installation.url}/sign-in/", headers={"Accept-Language": "fr"})
    assert "Se connecter" in french.text
    assert requests.get(f"{installation.url}/static/labsite/base.css").status_code == 200
