"""Jobs through the real broker, worker and scheduler."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import requests

from diagnosis.vision import images, synthetic
from tests.running import wait_for
from worker.app import app


@pytest.fixture(scope="module")
def phone_session(server):
    server.run("add-site", "delivery")
    token = server.add_user("delivery-phone", "delivery", "microscopist")
    with requests.Session() as session:
        session.headers["Authorization"] = f"Bearer {token}"
        yield session


@pytest.fixture
def upload(server, phone_session):
    """Uploads a field, and returns a function that waits for its last status."""

    def send(seed):
        image = images.encode(synthetic.draw_field(seed, red_cells=60).pixels)
        codes = {"site": "delivery", "patient": "P1", "slide": "S1"}
        fields = f"{server.url}/api/v1/fields/"
        reply = phone_session.post(fields, data=codes, files={"image": ("field.jpg", image)})
        assert reply.status_code == 201, reply.text

        def finished():
            status = phone_session.get(f"{fields}{reply.json()['id']}/").json()["status"]
            return status in ("done", "failed") and status

        return lambda: wait_for(finished, "the analysis")

    return send


@pytest.fixture
def worker(server):
    return next(process for process in server.descendants() if process.children())


def test_every_task_has_the_one_delivery_policy():
    app.loader.import_default_modules()
    policies = {
        name: (task.acks_late, task.reject_on_worker_lost, bool(task.time_limit))
        for name, task in app.tasks.items()
        if name.startswith("worker.")
    }
    assert {"worker.analyse_field", "worker.sweep"} <= set(policies)
    assert set(policies.values()) == {(True, False, True)}


def test_models_are_loaded_in_the_child_only(upload, worker):
    def has_runtime(process):
        return any("openvino" in region.path for region in process.memory_maps())

    assert upload(1)() == "done"
    assert has_runtime(worker.children()[0])
    assert not has_runtime(worker)


def test_a_killed_child_is_replaced(upload, worker):
    (child,) = worker.children()
    child.kill()
    wait_for(lambda: set(worker.children()) - {child}, "a new child")
    assert upload(2)() == "done"


def test_the_sweep_makes_up_for_an_emptied_broker(server, upload, worker):
    worker.suspend()
    try:
        outcome = upload(3)
        shutil.rmtree(server.home / "queue")
        with closing(sqlite3.connect(server.home / "smearlab.sqlite3", timeout=60)) as database:
            # Spares the test the time for which the sweep trusts a message.
            database.execute(
                "UPDATE diagnosis_field SET status_at = '2000-01-01' WHERE status = 'queued'"
            )
            database.commit()
    finally:
        worker.resume()
    assert outcome() == "done"
