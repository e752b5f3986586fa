"""Jobs through the real broker, worker and scheduler."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import requests

from benchmarks.harness.clients import Client, Upload
from benchmarks.harness.installation import wait_for
from diagnosis.vision import images, synthetic
from tests.diagnosis import lab
from worker.app import PERIODS, app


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
    assert set(PERIODS) == set(policies)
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


@pytest.mark.embedded
def test_the_schedule_makes_up_for_an_emptied_broker(server, upload, worker):
    worker.suspend()
    try:
        outcome = upload(3)
        shutil.rmtree(server.home / "queue")
    finally:
        worker.resume()
    assert outcome() == "done"


def test_fifty_phones_at_once_are_all_served(server, phone_session):
    token = phone_session.headers["Authorization"].split()[1]
    uploads = [Upload("delivery", f"Q{n % 5}", f"T{n % 5}", lab.photo()) for n in range(50)]
    together = Barrier(len(uploads))

    def send(upload):
        phone = Client(server.url, token)
        together.wait()
        phone.upload(upload, once=True)
        return list(phone.replies)

    with ThreadPoolExecutor(len(uploads)) as pool:
        assert list(pool.map(send, uploads)) == [["201"]] * len(uploads)

    def counts():
        slides = phone_session.get(f"{server.url}/api/v1/slides/?search=T").json()["results"]
        return [(s["fields_total"], s["fields_waiting"], s["fields_failed"]) for s in slides]

    wait_for(lambda: counts() == [(10, 0, 0)] * 5, "every analysis")
