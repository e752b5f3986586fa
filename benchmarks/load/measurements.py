"""Each takes a rig that is not yet started, and yields its figures by name."""

import itertools
import os
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from django.utils import timezone

from benchmarks.harness.clients import Client, Upload, drawn_photo
from benchmarks.harness.installation import wait_for
from benchmarks.harness.rig import WEB, Rig
from diagnosis import storage
from diagnosis.analysis import jobs
from diagnosis.intake import photos as intake
from diagnosis.models import Analysis, Field
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import encode
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from labsite.models import Membership
from xai.models import Explanation

Figures = Iterator[tuple[str, object]]

PHONES = 50
BACKLOG = 2000
SLIDE = 20
ROUNDS = 3
MEASURE_EVERY = 5 * SLIDE


def phones(rig: Rig, photos: list[bytes]) -> Figures:
    """Each phone sends one photo, all at the same moment, and nobody sends twice."""
    uploads = list(_spread("phones", photos, PHONES))
    clients = [_client(rig, upload.site) for upload in uploads]
    rig.start()

    def send(client: Client, upload: Upload) -> float:
        client.upload(upload, once=True)
        return time.monotonic() - started

    started = time.monotonic()
    with ThreadPoolExecutor(PHONES) as pool:
        waits = list(pool.map(send, clients, uploads))
    yield "Answers", dict(sum((client.replies for client in clients), Counter()))
    yield "Answered in, median and worst (s)", f"{statistics.median(waits):.1f}, {max(waits):.1f}"
    yield "Web server's peak memory (MB)", _peak_memory(rig.service(WEB))


def backlog(rig: Rig) -> Figures:
    """One site has sent an archive of small fields, of many sizes. Another sends a slide."""
    rig.add_person("archivist", "archive")
    rng = np.random.default_rng(0)
    drawn = [draw_field(seed, red_cells=24, infected=1).pixels for seed in range(40)]
    for index in range(BACKLOG):
        (top, left), (height, width) = rng.integers(100, size=2), rng.integers(150, 250, 2)
        data = encode(drawn[index % len(drawn)][top : top + height, left : left + width])
        _receive(Upload("archive", f"P{index // 4}", f"S{index // 4}", data))
    clinic = _client(rig, "clinic")
    rig.start()
    archived = Analysis.objects.filter(site__code="archive")
    wait_for(archived.exists, "the first analysis")

    before = archived.count()
    for seed in range(SLIDE):
        clinic.upload(Upload("clinic", "P", "S", drawn_photo(seed)))
    _await_analyses(site__code="clinic")
    yield f"Archive fields analysed during the clinic's {SLIDE}", archived.count() - before

    (child,) = rig.worker_children()
    for count in range(BACKLOG // 10, BACKLOG + 1, BACKLOG // 10):
        while archived.count() < count:
            time.sleep(0.5)
        yield f"Worker's memory after {count} fields (MB)", child.memory_info().rss // 10**6


def workers(rig: Rig, photos: list[bytes]) -> Figures:
    """The same waiting photos, for one worker and for two, each on one thread."""
    uploads = list(_spread("workers", photos, len(photos)))
    for upload in uploads:
        rig.add_person(f"{upload.site}-{upload.key}", upload.site)
        _receive(upload)
    rates = []
    for count in (1, 2):
        rig.start(SMEARLAB_WORKERS=str(count), SMEARLAB_THREADS="1")
        _analyse_again(count)  # Loads the models.
        before = _processor_seconds(*rig.worker_children())
        seconds = _analyse_again(count) + _analyse_again(count)
        busy = (_processor_seconds(*rig.worker_children()) - before) / seconds
        rates.append(2 * len(uploads) / seconds)
        yield f"Photos a second with {count}", f"{rates[-1]:.2f}, on {busy:.2f} cores"
        rig.installation.stop()
    yield "Times as many", f"{rates[1] / rates[0]:.2f}"


def slide(rig: Rig, photos: list[bytes]) -> Figures:
    """One phone sends a slide, photo after photo. The bare pipeline takes turns with it."""
    bare = Analyser(Bundle.open(STARTER))
    del rig.installation.environment["SMEARLAB_THREADS"]  # Both get every core.
    rig.start()

    def through_server(name: str, count: int) -> float:
        uploads = list(_spread(name, photos, count))
        clients = {site: _client(rig, site) for site in {upload.site for upload in uploads}}
        started = time.monotonic()
        for upload in uploads:
            clients[upload.site].upload(upload)
        _await_analyses()
        return time.monotonic() - started

    def in_process(count: int) -> float:
        started = time.monotonic()
        for upload in _spread("bare", photos, count):
            bare.analyse_file(upload.data)
        return time.monotonic() - started

    through_server("warming", 2)
    in_process(2)
    web, (child,) = rig.service(WEB), rig.worker_children()
    before = [_processor_seconds(web), _processor_seconds(child)]
    rounds = [(through_server(f"round{n}", SLIDE), in_process(SLIDE)) for n in range(ROUNDS)]
    served, alone = map(statistics.median, zip(*rounds, strict=True))
    yield "From first upload to ready (s)", f"{served:.2f}"
    yield "Bare pipeline (s)", f"{alone:.2f}"
    yield "Times as long", f"{served / alone:.2f}"
    yield "Worker's peak memory (MB)", _peak_memory(child)
    yield "Web server's peak memory (MB)", _peak_memory(web)
    for name, process, start in zip(["Web server", "Worker"], [web, child], before, strict=True):
        spent = (_processor_seconds(process) - start) / (ROUNDS * SLIDE)
        yield f"{name}'s processor time for a photo (s)", f"{spent:.2f}"
    stored = sum(len(storage.read(name)) for name in storage.names("sites"))
    yield "Files for a photo (MB)", f"{stored / Field.objects.count() / 10**6:.1f}"


def memory(rig: Rig, photos: list[bytes], count: int) -> Figures:
    """One phone sends slide after slide. Each is opened for review, and has one map drawn."""
    rig.start(SMEARLAB_EXPLAIN_AHEAD="1")
    clients: dict[str, Client] = {}
    (first_child,) = rig.worker_children()
    for sent, upload in enumerate(_spread("memory", photos, count), 1):
        if upload.site not in clients:
            clients[upload.site] = _client(rig, upload.site)
        upload.patient = upload.slide = f"S{(sent - 1) // SLIDE}"
        clients[upload.site].upload(upload)
        if sent % SLIDE == 0:
            _await_analyses(slide__code=upload.slide)
            slide_id = Field.objects.get(pk=upload.field_id).slide_id
            clients[upload.site].insist("POST", f"slides/{slide_id}/review/").raise_for_status()
        if sent % MEASURE_EVERY == 0:
            yield f"After {sent} photos (MB)", _memory_by_process(rig)
    yield "The worker's process was replaced", rig.worker_children() != [first_child]
    yield "Maps drawn", Explanation.objects.filter(status=Explanation.Status.DONE).count()


def _memory_by_process(rig: Rig) -> str:
    """Shared pages are split among their users. The process for maps ends when it is idle."""
    names = {rig.service(WEB): "web server"} | dict.fromkeys(rig.worker_children(), "analysis")
    sizes = Counter(dict.fromkeys(["web server", "analysis", "maps", "others"], 0))
    for each in rig.installation.processes():
        with suppress(psutil.NoSuchProcess):
            if each.pid != os.getpid():
                name = "maps" if each.cmdline()[-1:] == ["xai"] else names.get(each, "others")
                sizes[name] += each.memory_full_info().pss // 10**6
    return ", ".join(f"{name} {size}" for name, size in {"all": sizes.total(), **sizes}.items())


def _spread(name: str, photos: list[bytes], count: int) -> Iterator[Upload]:
    """A site counts a photo once, so each time through the photos is at another site."""
    for index, data in zip(range(count), itertools.cycle(photos)):
        yield Upload(f"{name}-{index // len(photos)}", "P", "S", data)


def _client(rig: Rig, site: str) -> Client:
    return Client(rig.installation.url, rig.add_person(f"phone-{Membership.objects.count()}", site))


def _receive(upload: Upload) -> None:
    member = Membership.objects.filter(site__code=upload.site).earliest("pk")
    intake.receive(
        member.site, member.user, patient=upload.patient, slide=upload.slide, data=upload.data
    )


def _await_analyses(**where: str) -> None:
    unfinished = Field.objects.filter(**where).exclude(status=Field.Status.DONE)
    wait_for(lambda: not unfinished.exists(), "the analyses", every=0.03)


def _analyse_again(worker_count: int) -> float:
    done = Field.objects.filter(status=Field.Status.DONE)
    Analysis.objects.filter(field__in=done).delete()
    done.update(status=Field.Status.QUEUED, attempts=0, status_at=timezone.now())
    started = time.monotonic()
    for _ in range(worker_count):
        jobs.wake()
    _await_analyses()
    return time.monotonic() - started


def _processor_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _peak_memory(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 // 10**6
