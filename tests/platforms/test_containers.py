"""The image and the Compose stack, on Podman. The tests follow each other, as days do."""

import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from benchmarks.harness.installation import Installation, wait_for
from tests.platforms import job
from tests.platforms.containers import Engine, Stack

OWN = ("web", "analysis", "explanation", "training", "beat")


@pytest.fixture(scope="module")
def engine():
    folder = Path(tempfile.mkdtemp())  # A socket's path must be short.
    with Engine(folder) as engine:
        engine.start()
        engine.build()
        yield engine
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module")
def stack(engine):
    stack = Stack(engine, engine.folder / "stack")
    try:
        stack.start()
        root = stack.compose(
            "exec", "-T", "proxy", "cat", "/data/caddy/pki/authorities/local/root.crt"
        )
        (engine.folder / "root.crt").write_text(root)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("REQUESTS_CA_BUNDLE", str(engine.folder / "root.crt"))
            yield stack
    finally:
        print(stack.compose("logs", "--tail=40"))


@pytest.fixture(scope="module")
def work(stack):
    api = job.set_up(stack)
    field = job.analysed(api, job.upload(api, 1))
    return SimpleNamespace(api=api, field=field, result=job.sign(api, field))


def test_the_main_job_goes_through_the_proxy(stack, work):
    assert f"{stack.url}/setup/" in stack.compose("logs", "web")
    job.records(work.api, work.field, work.result)
    assert "Traceback" not in stack.compose("logs", *OWN)


def test_a_killed_worker_comes_back_and_loses_nothing(stack, work):
    acknowledged = job.upload(work.api, 2)
    container = stack.compose("ps", "--quiet", "analysis")
    started = stack.engine("inspect", "--format={{.State.StartedAt}}", container)
    # From within, since a container that its engine was told to kill is not started again.
    stack.engine("exec", "--detach", container, "sh", "-c", "kill -9 -1")
    job.analysed(work.api, acknowledged)
    job.analysed(work.api, job.upload(work.api, 3))
    assert stack.engine("inspect", "--format={{.State.StartedAt}}", container) != started


def test_a_backup_is_restored_and_an_erasure_finds_the_copy_that_this_leaves(stack, work):
    expected = job.records(work.api, work.field, work.result)
    assert "with this container" in stack.run("backup", "/tmp/backups", check=False).stderr
    printed = wait_for(lambda: stack.run("backup", check=False).stdout, "a turn to back up")
    backup = printed.splitlines()[0].removeprefix("Backed up to ")  # A scheduled one may follow.
    since = job.upload(work.api, 4)

    stack.compose("stop", *OWN)
    stack.compose("run", "--rm", "-T", "training", "smearlab", "restore", backup, "--replace")
    assert stack.running().isdisjoint(OWN)
    stack.start()
    assert job.records(work.api, work.field, work.result) == expected
    assert work.api.request("GET", f"fields/{since}").status_code == 404

    def copies():
        return stack.compose("exec", "-T", "training", "ls", "/data/backups")

    assert "before-restore" in copies()
    stack.run("erase-patient", "P1", "--site", job.SITE, "--yes")
    assert "before-restore" not in copies()
    stack.compose("down", "--timeout=0")


def test_one_container_with_one_volume_keeps_its_data(engine, tmp_path):
    lab = Installation(tmp_path, embedded=True)
    lab.environment, lab.command = engine.environment, ["podman", "exec", "one", "smearlab"]

    def is_ready():
        try:
            return requests.get(f"{lab.url}/healthz", timeout=60).json()["worker"]
        except requests.RequestException:
            return False

    def start():
        options = ["--init", "--name=one", "--volume=smearlab:/data", "--network=host"]
        engine("run", "--detach", *options, "smearlab", "smearlab", "up", f"--port={lab.port}")
        wait_for(is_ready, "the container")

    start()
    api = job.set_up(lab)
    acknowledged = job.upload(api, 1)
    engine("rm", "--force", "--time=0", "one")
    start()
    field = job.analysed(api, acknowledged)
    job.records(api, field, job.sign(api, field))
