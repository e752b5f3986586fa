"""What 200 composed frames of 1080 lines cost the server in time, and in disk once spare ones go.

    python -m benchmarks.scan.server thin PICTURE
    python -m benchmarks.scan.server thick COCO.json

Frames are sent twice a second, while the page's questions are asked as often as it asks them.
"""

import argparse
import os
import tempfile
import threading
import time
from datetime import timedelta
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from benchmarks.harness import stage
from benchmarks.harness.clients import Client
from benchmarks.harness.cpu import cpu_ms
from benchmarks.harness.installation import wait_for
from benchmarks.harness.rig import Rig, rigged
from benchmarks.scan import films

FRAMES, A_SECOND, WINDOW = 200, 2, 10
POLL_SECONDS = 0.7
JPEG_QUALITY = 95


def compose(kind: str, path: Path) -> list[bytes]:
    """Frames that overlap their neighbours as much as it takes to fit them all on the film."""
    film = films.enlarged(path, 1.5) if kind == "thin" else films.mosaic(path, kind, 36, 6)
    paths = (film.stops(overlap, FRAMES) for overlap in np.arange(0, 1, 0.02))
    poses = map(stage.Pose, next(stops for stops in paths if len(stops) == FRAMES))
    quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    pictures = stage.frames(film.pixels, poses, films.SIZE)
    return [cv2.imencode(".jpg", each[..., ::-1], quality)[1].tobytes() for each in pictures]


def send(rig: Rig, token: str, frames: list[bytes], in_step: bool) -> None:
    from diagnosis.models import Field

    url = rig.installation.url
    camera, page = Client(url, token), Client(url, token)
    codes = {"site": "lab", "patient": "P1", "slide": "S1"}
    asked = {"site": "lab", "slides": [{"patient": "P1", "slide": "S1", "shown": True}]}

    def ask() -> None:
        (answer,) = page.session.post(f"{url}/capture/check/", json=asked).json()["slides"]
        asked["pictures"] = [each["ref"] for each in answer.get("suspects", [])]

    def keep_asking() -> None:
        while not (in_step or is_done.wait(POLL_SECONDS)):
            ask()

    def catch_up() -> None:
        wait_for(lambda: not Field.objects.filter(status__in=Field.WAITING), "the worker", 3600)

    is_done, used = threading.Event(), []
    threading.Thread(target=keep_asking, daemon=True).start()
    began = time.monotonic()
    for number, frame in enumerate(frames):
        time.sleep(max(0, began + number / A_SECOND - time.monotonic()))
        used.append(cpu_ms(rig.installation.descendants()))
        form = {"data": codes | {"is_frame": "true"}, "files": {"image": frame}}
        camera.insist("POST", "fields/", **form).raise_for_status()
        if in_step:
            catch_up()
            ask()
    catch_up()
    late = time.monotonic() - began - (len(frames) - 1) / A_SECOND
    is_done.set()
    used.append(cpu_ms(rig.installation.descendants()))
    early, last = ((used[end] - used[end - WINDOW]) / WINDOW for end in (15, len(frames)))
    print(f"Kept: {Field.objects.count()} of {len(frames)}")
    print(f"Processor ms a frame: {early:.0f} around the 10th, {last:.0f} for the last ten")
    if not in_step:
        print(f"The last was analysed {late:.1f} s after the scan's end")


def sign() -> None:
    """Agree with the models on every cell that the review asks about."""
    from diagnosis import demo
    from diagnosis.models import Reading, Slide
    from diagnosis.review import readings
    from diagnosis.review.state import ReviewState
    from labsite.models import User

    user = User.objects.get()
    reading = readings.open_slide(Slide.objects.get(), user)
    while cells := ReviewState(Reading.objects.get(pk=reading.pk)).undecided[:24]:
        for cell in cells:
            demo.act(reading, user, type="label", cells=[cell.ref], name="infected")
    demo.act(reading, user, type="species", species=["falciparum"])
    demo.sign(reading, user)


def megabytes() -> float:
    """The size of the stored files and of the database, without its free pages."""
    from django.conf import settings
    from django.db import connection

    with connection.cursor() as cursor:
        pages, free, size = (
            cursor.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    files = [each for each in Path(settings.MEDIA_ROOT).rglob("*") if each.is_file()]
    return ((pages - free) * size + sum(each.stat().st_size for each in files)) / 2**20


def clear_next_month() -> None:
    from django.utils import timezone

    from continual import adapters
    from diagnosis.capture import spare_frames
    from labsite import clock
    from labsite.models import Site

    Site.objects.update(cross_check_negatives=0, cross_check_weak_positives=0)
    with mock.patch.object(timezone, "now", return_value=timezone.now() + timedelta(31)):
        clock.confirm(actor=None)
        # Any later signature brings a refit, which deletes the features of frames with no label.
        adapters.refit_now(Site.objects.get())
        spare_frames.clear_due()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("film", choices=["thin", "thick"])
    parser.add_argument("path", type=Path)
    parser.add_argument(
        "--in-step", action="store_true", help="wait for each analysis, as on a busy machine"
    )
    options = parser.parse_args()
    frames = compose(options.film, options.path)
    with (
        tempfile.TemporaryDirectory() as folder,
        rigged("embedded", Path(folder), Path(folder)) as rig,
    ):
        token = rig.add_person("reader", "lab", "reviewer")
        del rig.installation.environment["SMEARLAB_THREADS"]
        rig.start()
        empty = megabytes()
        send(rig, token, frames, options.in_step)
        rig.installation.stop()
        sign()
        whole = megabytes() - empty
        clear_next_month()
        print(f"On disk: {whole:.1f} MB, and {megabytes() - empty:.1f} without its spare frames")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
