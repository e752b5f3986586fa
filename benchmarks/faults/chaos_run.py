"""One fault run, from the first upload to the report."""

import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from queue import Queue

from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from benchmarks.faults import invariants
from benchmarks.faults.disks import Disk
from benchmarks.faults.faults import Faults
from benchmarks.faults.poison import Poison
from benchmarks.faults.reviewer import Reviewer
from benchmarks.harness.clients import Client, Upload, drawn_photo
from benchmarks.harness.rig import Rig
from diagnosis import staging
from diagnosis.analysis import claims
from diagnosis.models import Field
from diagnosis.models.staging import Batch

SITES = ("north", "south")
PHONES_A_SITE = 2
FIELDS_A_SLIDE = 4
# Past what the web server holds in memory, so that it needs temporary files.
PADDING = bytes(3 * 2**20)
STALL_SECONDS = 300


class ChaosRun:
    def __init__(self, rig: Rig, disk: Disk, fields: int, seed: int, *, hurry: bool) -> None:
        self.rig, self.disk, self.random = rig, disk, random.Random(seed)
        self.hurry = hurry
        self.uploads = [self._upload(index) for index in range(fields)]
        self.unsent = deque(self.uploads)
        self.extras: list[Upload] = []
        self.outboxes: dict[str, Queue[Upload]] = {site: Queue() for site in SITES}
        self.phones = [
            (site, self._client(f"{site}-phone-{n}", site, "microscopist"))
            for site in SITES
            for n in range(PHONES_A_SITE)
        ]
        self.reviewers = {s: Reviewer(self._client(f"{s}-reviewer", s, "reviewer")) for s in SITES}
        self.unreviewed: dict[str, list[Upload]] = {}
        for upload in self.uploads:
            self.unreviewed.setdefault(upload.slide, []).append(upload)
        self.poison = Poison(rig)
        if hurry:
            Field.objects.update(attempts=claims.MAX_ATTEMPTS - 2)
        self.faults = Faults(rig, disk, self._feed, hurry=hurry)
        self.over = threading.Event()
        self.errors: list[Exception] = []

    def run(self, rounds: int, workers: int) -> None:
        connection.close()
        self.rig.start(SMEARLAB_WORKERS=str(workers))
        self.started = time.monotonic()
        for site, phone in self.phones:
            self._keep_doing(partial(self._send, site, phone), pause=0)
        for site in SITES:
            self._keep_doing(partial(self._review, site))
        self._keep_doing(self._poison)
        if self.hurry:
            self._keep_doing(self._age_dead_work, pause=0.5)

        kinds = self.faults.all()
        plan = [fault for _ in range(rounds) for fault in self.random.sample(kinds, len(kinds))]
        for done, fault in enumerate(plan):
            share = len(self.unsent) // (len(plan) - done)
            self._release(share // 2)
            self._wait(self._all_sent)
            self._release(share - share // 2)
            self._say(fault.__name__.replace("_", " "))
            fault()
        self._release(len(self.unsent))
        self._say("the faults are over")
        self._wait(self._is_settled)
        self._say("the wait is over")
        self.over.set()

    def report(self) -> bool:
        uploads = self.uploads + self.extras
        reviews = [saved for reviewer in self.reviewers.values() for saved in reviewer.saved]
        clients = [phone for _, phone in self.phones] + [r.client for r in self.reviewers.values()]
        replies: Counter[str] = sum((client.replies for client in clients), Counter())
        tried_again = Field.objects.filter(attempts__gt=1).exclude(pk=self.poison.field.pk)
        figures = {
            "Acknowledged uploads": sum(bool(upload.field_id) for upload in uploads),
            "Refused uploads": sum(upload.refused for upload in uploads),
            "Signed reviews": sum(saved.signed for saved in reviews),
            "Answers": dict(sorted(replies.items())),
            "Photos caught with no row yet": self.faults.photos_caught_without_a_row,
            "Fields tried more than once": tried_again.count(),
            "Workers killed by one photo": self.poison.kills,
            "Promotions killed": len(self.faults.promotions),
        }
        for name, value in figures.items():
            print(f"{name}: {value}")
        unfinished = [f"slide {code} was not signed" for code in self.unreviewed]
        checks = {
            "The lab's work got done": [*map(repr, self.errors), *unfinished],
            "Every acknowledged upload has one analysis": invariants.one_analysis_each(uploads),
            "No saved review is lost": invariants.no_review_lost(reviews),
            "No refused upload leaves anything behind": invariants.nothing_left_behind(
                uploads, self.disk.folder / "tmp"
            ),
            "A photo that kills workers ends as failed": invariants.poison_fails(
                self.poison.field.pk, self.poison.kills
            ),
            "One whole bundle is active": invariants.one_whole_bundle(self.faults.promotions),
        }
        breaches = {invariant: list(found) for invariant, found in checks.items()}
        for invariant, found in breaches.items():
            print(f"{'BROKEN' if found else 'kept'}: {invariant}", *found[:10], sep="\n  ")
        return not any(breaches.values())

    def _client(self, name: str, site: str, role: str) -> Client:
        return Client(self.rig.installation.url, self.rig.add_person(name, site, role))

    def _upload(self, index: int) -> Upload:
        slide = index // FIELDS_A_SLIDE
        data = drawn_photo(self.random.getrandbits(63)) + (b"" if index % 5 else PADDING)
        return Upload(SITES[slide % len(SITES)], f"P{slide}", f"S{slide}", data)

    def _release(self, count: int) -> None:
        for upload in (self.unsent.popleft() for _ in range(count)):
            self.outboxes[upload.site].put(upload)
        self._feed()

    def _feed(self) -> None:
        """A photo that is sent only once. Two in four deserve to be refused."""
        number = len(self.extras)
        slide, data = f"extra-{number}", drawn_photo(number + 1) + PADDING
        if number % 4 == 0 and self.uploads[0].field_id:
            slide = self.uploads[0].slide  # Another patient's.
        elif number % 4 == 1:
            data = data[:5000]
        self.extras.append(upload := Upload(SITES[0], f"extra-{number}", slide, data))
        self.outboxes[upload.site].put(upload)

    def _send(self, site: str, phone: Client) -> None:
        upload = self.outboxes[site].get()
        phone.upload(upload, once=upload.patient.startswith("extra"))
        self.outboxes[site].task_done()

    def _all_sent(self) -> bool:
        return not any(outbox.unfinished_tasks for outbox in self.outboxes.values())

    def _review(self, site: str) -> None:
        for code, uploads in self.unreviewed.copy().items():
            arrived = all(upload.field_id and upload.site == site for upload in uploads)
            if arrived:
                if not self.reviewers[site].review(code):
                    break
                del self.unreviewed[code]
        time.sleep(1)

    def _poison(self) -> None:
        if self.poison.strike() and self.hurry:
            with suppress(DatabaseError), closing(connection):
                dead = Field.objects.filter(pk=self.poison.field.pk)
                dead.update(status_at=timezone.now() - claims.LIFE)

    def _age_dead_work(self) -> None:
        now, margin = timezone.now(), timedelta(seconds=3)
        with suppress(DatabaseError), closing(connection):
            Field.objects.filter(status=Field.Status.QUEUED, status_at__gt=now).update(
                status_at=now
            )
            unrenewed = Field.objects.filter(status_at__lt=now - claims.RENEW_AFTER - margin)
            unrenewed.filter(status=Field.Status.RUNNING).update(status_at=now - claims.LIFE)
            Batch.objects.filter(touched_at__lt=now - margin).update(touched_at=now - staging.LIFE)

    def _is_settled(self) -> bool:
        with closing(connection):
            return not (
                self.unreviewed
                or not self._all_sent()
                or Field.objects.filter(status__in=Field.WAITING).exists()
                or invariants.files_without_a_row()
            )

    def _wait(self, condition: Callable[[], bool]) -> None:
        """Or give up once no slide gets signed any more, and let the report say what is wrong."""
        left, since = len(self.unreviewed), time.monotonic()
        while not (condition() or self.errors or time.monotonic() - since > STALL_SECONDS):
            time.sleep(0.3)
            if len(self.unreviewed) < left:
                left, since = len(self.unreviewed), time.monotonic()

    def _keep_doing(self, work: Callable[[], None], pause: float = 0.1) -> None:
        def repeat() -> None:
            try:
                while not self.over.wait(pause):
                    work()
            except Exception as error:
                self.errors.append(error)

        threading.Thread(target=repeat, daemon=True).start()

    def _say(self, what: str) -> None:
        print(f"{time.monotonic() - self.started:4.0f} s  {what}", flush=True)
