import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty

import pytest
from celery import Celery
from django.db import transaction
from kombu import Connection

from labsite import jobs
from labsite.processes.folder_broker import Transport


def connect(folder):
    return Connection(transport=Transport, transport_options={"folder": str(folder)})


def drain(folder, name="analysis"):
    taken = []
    with connect(folder) as connection, suppress(Empty):
        queue = connection.SimpleQueue(name, no_ack=True)
        while True:
            taken.append(queue.get_nowait().payload)
    return taken


@pytest.fixture
def queue_folder(settings):
    if not settings.CELERY_BROKER_URL.startswith("filesystem"):
        pytest.skip("REDIS_URL replaces the folder broker.")
    folder = settings.CELERY_BROKER_TRANSPORT_OPTIONS["folder"]
    drain(folder)
    return folder


def test_a_task_is_sent_on_commit_and_never_after_a_rollback(transactional_db, queue_folder):
    with transaction.atomic():
        jobs.send("worker.analyse_waiting", 1)
        transaction.set_rollback(True)
    with transaction.atomic():
        jobs.send("worker.analyse_waiting", 2)
        assert drain(queue_folder) == []
    assert [arguments for arguments, *_ in drain(queue_folder)] == [[2]]


def test_a_task_is_routed_by_its_name(transactional_db, queue_folder):
    jobs.send("worker.explain_cell", 1)
    assert (len(drain(queue_folder)), len(drain(queue_folder, "explanation"))) == (0, 1)


def test_a_broker_that_is_down_fails_no_request(transactional_db, monkeypatch, caplog):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        app = Celery(set_as_current=False, fixups=[])
        app.conf.broker_url = f"redis://127.0.0.1:{not_listening.getsockname()[1]}"
        monkeypatch.setattr(jobs, "sender", lambda: app)
        jobs.send("worker.analyse_waiting", 1)
    assert "Could not send worker.analyse_waiting" in caplog.text


def test_readers_that_race_writers_get_each_message_once(tmp_path):
    def write_and_read(first):
        taken = []
        with connect(tmp_path) as connection:
            for number in range(first, first + 50):
                connection.SimpleQueue("analysis").put(number)
                taken += drain(tmp_path)
        return taken

    with ThreadPoolExecutor(4) as pool:
        taken = [number for part in pool.map(write_and_read, range(0, 200, 50)) for number in part]
    assert sorted(taken) == list(range(200))


def test_messages_keep_their_order_and_a_torn_one_blocks_nothing(tmp_path):
    with connect(tmp_path) as connection:
        for number in range(20):
            connection.SimpleQueue("analysis").put(number)
    min((tmp_path / "analysis").iterdir()).write_text('{"body": "')
    assert drain(tmp_path) == list(range(1, 20))
    assert list((tmp_path / "analysis").iterdir()) == []
