"""Injects faults. Each waits for work to be in hand, so that it has something to break."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress

import psutil
from django.db import connection

from benchmarks.faults import invariants
from benchmarks.faults.disks import Disk
from benchmarks.harness.installation import wait_for
from benchmarks.harness.rig import SCHEDULER, WEB, WORKER, Rig
from diagnosis.models import Field

AIM_SECONDS = 15
OUTAGE_SECONDS = 2


class Faults:
    """`feed` gives the phones one more photo, for a fault that has found nothing to hit yet."""

    def __init__(self, rig: Rig, disk: Disk, feed: Callable[[], None], *, hurry: bool) -> None:
        self.rig, self.disk, self.feed, self.hurry = rig, disk, feed, hurry
        self.photos_caught_without_a_row = 0
        self.promotions: list[invariants.AfterKill] = []

    def all(self) -> list[Callable[[], None]]:
        return [
            self.kill_worker_children,
            self.kill_worker_and_scheduler,
            self.kill_web_server,
            self.empty_broker,
            self.kill_database,
            self.kill_promotions,
            *([self.fill_disk] if self.disk.is_small else []),
        ]

    def kill_worker_children(self) -> None:
        self._await_analysis()
        kill(self.rig.worker_children())

    def kill_worker_and_scheduler(self) -> None:
        self._await_analysis()
        kill([self._service(WORKER), self._service(SCHEDULER)])

    def kill_web_server(self) -> None:
        self._freeze_in_an_upload().kill()

    def empty_broker(self) -> None:
        if self.rig.redis:
            self.rig.redis.kill()
            time.sleep(OUTAGE_SECONDS)
            self.rig.redis.start()
            return
        for _ in range(OUTAGE_SECONDS * 100):
            shutil.rmtree(self.rig.installation.home / "queue", ignore_errors=True)
            time.sleep(0.01)

    def kill_database(self) -> None:
        """SQLite has no server: it dies when every process that has it open does."""
        web = self._freeze_in_an_upload()
        if self.rig.postgres:
            web.resume()
            self.rig.postgres.kill()
            time.sleep(OUTAGE_SECONDS)
            self.rig.postgres.start()
            return
        up = self.rig.installation.process
        kill([psutil.Process(up.pid), *self.rig.installation.descendants()])
        up.wait()
        self.rig.start()

    def fill_disk(self) -> None:
        web = self._freeze_in_an_upload()
        self.disk.fill()
        web.resume()
        for _ in range(OUTAGE_SECONDS * 20):
            time.sleep(0.1)
            self.disk.fill()
        self.disk.make_room()
        if self.rig.postgres:  # It may have stopped for want of room, or be about to.
            self.rig.postgres.kill()
            self.rig.postgres.start()

    def kill_promotions(self) -> None:
        command = ["-m", "benchmarks.faults.promotions", "5" if self.hurry else "1"]
        printed = subprocess.check_output([sys.executable, *command])
        self.promotions += [
            invariants.AfterKill(*json.loads(line)) for line in printed.splitlines()
        ]

    def _service(self, command: str) -> psutil.Process:
        return wait_for(lambda: self.rig.service(command), command)

    def _await_analysis(self) -> None:
        running = Field.objects.filter(status=Field.Status.RUNNING)
        with closing(connection):
            earlier = list(running.values_list("pk", flat=True))
            self._aim(running.exclude(pk__in=earlier).exists)

    def _freeze_in_an_upload(self) -> psutil.Process:
        """Stop the web server between writing a photo and saving its row."""
        web = self._service(WEB)

        def caught() -> bool:
            web.suspend()
            if invariants.photos_without_a_row() - earlier:
                return True
            web.resume()
            return False

        with closing(connection):
            earlier = invariants.photos_without_a_row()
            if self._aim(caught):
                self.photos_caught_without_a_row += 1
        return web

    def _aim(self, is_in_hand: Callable[[], bool]) -> bool:
        end = time.monotonic() + AIM_SECONDS
        while time.monotonic() < end:
            self.feed()
            for _ in range(40):
                if is_in_hand():
                    return True
                time.sleep(0.005)
        return False


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not any(map(_is_running, processes)), "the killed to die")


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
