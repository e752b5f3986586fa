"""`smearlab service`, with a stand-in for systemctl that starts the unit's command."""

import json
import shlex
import subprocess
import sys
from io import StringIO
from pathlib import Path
from xml.etree import ElementTree

import pytest
import requests
from django.core.management import CommandError, call_command

from benchmarks.harness.installation import MANAGE, wait_for
from labsite import home
from labsite.service import systemd, tools, windows

pytestmark = pytest.mark.embedded


def service(*arguments):
    call_command("service", *arguments, stdout=(printed := StringIO()))
    return printed.getvalue()


@pytest.fixture
def lab(migrated, monkeypatch, settings, tmp_path):
    migrated.home = migrated.home.rename(tmp_path / 'Amélie\'s "100%" $home')
    settings.SMEARLAB_HOME = migrated.home
    monkeypatch.setattr(systemd, "UNIT", tmp_path / "smearlab.service")

    def systemctl(*command, run=tools.run, **options):
        command = command[command[0] == "sudo" :]
        if command[0] not in ("systemctl", "journalctl"):
            return run(*command, **options)
        if "enable" in command:
            line = systemd.UNIT.read_text().partition("ExecStart=")[2].splitlines()[0]
            words = shlex.split(line.replace("%%", "%").replace("$$", "$"))
            migrated.process = subprocess.Popen(words, env={"PYTHONPATH": str(MANAGE.parent)})
        if "disable" in command:
            migrated.stop()
        return subprocess.CompletedProcess(command, 0, "")

    monkeypatch.setattr(tools, "run", systemctl)
    return migrated


def test_the_service_runs_up_with_the_settings_of_its_installing(lab, monkeypatch):
    with pytest.raises(CommandError, match="has never run"):
        service("install")
    home.remember_address(lab.home, lab.url)
    monkeypatch.setenv("SMEARLAB_METRICS_TOKEN", "a secret")
    assert "It is running" in service("install", "--port", lab.port)
    token = {"Authorization": "Bearer a secret"}
    wait_for(lab._is_ready, "the service")
    assert requests.get(f"{lab.url}/metrics", headers=token).status_code == 200
    assert "a secret" not in systemd.UNIT.read_text()
    assert (lab.home / "service.json").stat().st_mode & 0o077 == 0

    first = lab.process
    monkeypatch.delenv("SMEARLAB_METRICS_TOKEN")
    assert lab.url in service("install")  # On the port that it had.
    assert (first.poll(), lab.process.poll()) == (0, None)
    assert "a secret" in json.loads((lab.home / "service.json").read_text())["environment"].values()

    service("remove")
    assert not systemd.UNIT.exists()
    with pytest.raises(CommandError, match="not running"):
        service("status")


def test_a_run_on_the_default_port_counts_as_a_run(tmp_path):
    assert not home.has_run(tmp_path)
    home.remember_address(tmp_path, f"http://localhost:{home.DEFAULT_PORT}")
    assert home.has_run(tmp_path)


def test_the_log_takes_the_output_of_up_and_of_its_children(tmp_path):
    script = (
        "import pathlib, subprocess, sys; from labsite.service.__main__ import write_output_to; "
        "write_output_to(pathlib.Path(sys.argv[1])); print('Amélie'); "
        "subprocess.run([sys.executable, '-c', 'exit(\"child\")']); exit('last')"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "log"], cwd=MANAGE.parent)
    assert (tmp_path / "log").read_text("utf-8").split() == ["Amélie", "child", "last"]


@pytest.mark.needs("systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    folder = Path('/home/Amélie\'s "100%" $home')
    (path := tmp_path / "smearlab.service").write_text(
        systemd.unit([sys.executable, "-m", "labsite.service", str(folder)], folder)
    )
    done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (done.returncode, "smearlab.service" in done.stderr) == (0, False), done.stderr


def test_the_task_for_windows_keeps_names_as_they_are():
    command = ["C:\\R & D\\python.exe", "-m", "labsite.service", "C:\\Users\\Amélie N'Diaye"]
    task = ElementTree.fromstring(windows.task(command, "LAB\\R&D").encode("utf-16"))
    assert [task.findtext(f".//{{*}}{name}") for name in ("UserId", "Command", "Arguments")] == [
        "LAB\\R&D",
        '"C:\\R & D\\python.exe"',
        '-m labsite.service "C:\\Users\\Amélie N\'Diaye"',
    ]
