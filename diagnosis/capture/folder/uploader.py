"""Deciding, at each look into the folder, which photos to send and under which codes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from diagnosis import codes
from diagnosis.capture.folder import files
from diagnosis.capture.folder.client import Client, Rejected, ServerFault
from diagnosis.capture.folder.files import Photo
from diagnosis.capture.folder.upload_state import Codes, UploadState
from diagnosis.exceptions import Refused
from diagnosis.vision import images

# For a cause that may pass with the file unchanged, such as a patient not yet registered.
ASK_AGAIN_SECONDS = 15


@dataclass(frozen=True)
class Rules:
    # For every photo. None reads them from each path, as PATIENT/SLIDE/photo.jpg.
    codes: Codes | None = None
    new_patients: bool = False
    reassign: bool = False
    settle_seconds: float = 2
    # Empty lets the server tell it from each picture.
    film: str = ""


class Held(Exception):
    """The photo cannot be sent now, and will be tried again."""


class Uploader:
    def __init__(
        self,
        folder: Path,
        rules: Rules,
        client: Client,
        upload_state: UploadState,
        *,
        say: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.folder, self.rules, self.client, self.upload_state = (
            folder,
            rules,
            client,
            upload_state,
        )
        self.say, self.warn = say, warn
        self.sent = 0
        self.sent_earlier = 0
        self.last_arrival = time.monotonic()
        # Each unsent photo, and the time from which it may be tried.
        self.due: dict[Photo, float] = {}
        self.problems: dict[Photo, str] = {}
        self.unreadable_folders: set[str] = set()

    def begin(self, *, watching: bool) -> None:
        """A watch for a new slide does not adopt the photos that came after the last one ended."""
        earlier = self.rules.codes and self.upload_state.begin_run(self.rules.codes)
        if watching and earlier:
            found = files.find(self.folder, self._note_unreadable)
            unsent = (photo for photo in found if not self.upload_state.was_sent(photo))
            self.upload_state.claim(unsent, earlier, overrule=False)

    def look(self) -> None:
        now = time.monotonic()
        found = sorted(files.find(self.folder, self._note_unreadable))
        unsent = [photo for photo in found if not self.upload_state.was_sent(photo)]
        self.sent_earlier = len(found) - len(unsent) - self.sent
        if arrived := [photo for photo in unsent if photo not in self.due]:
            self.last_arrival = now
            if self.rules.codes:
                self.upload_state.claim(arrived, self.rules.codes, overrule=self.rules.reassign)
        self.due = {photo: self.due.get(photo, now + self.rules.settle_seconds) for photo in unsent}
        self.problems = {photo: text for photo, text in self.problems.items() if photo in self.due}

    def deliver(self) -> None:
        """Send what has been still for long enough. Raises Unavailable if the server is down."""
        ready = [photo for photo, due in self.due.items() if due <= time.monotonic()]
        being_written = files.open_for_writing() if ready else set()
        known: dict[str, int | None] = {}
        for photo in ready:
            if photo.path.resolve() in being_written:
                continue
            try:
                self._send(photo, known)
            except (Held, ServerFault, OSError) as error:
                self._put_off(photo, str(error), ASK_AGAIN_SECONDS)
            except (Rejected, Refused, images.ImageError) as error:
                self._put_off(photo, str(error), float("inf"))

    def name(self, photo: Photo) -> str:
        return str(photo.path.relative_to(self.folder)).encode(errors="replace").decode()

    def _send(self, photo: Photo, known: dict[str, int | None]) -> None:
        destination = self._codes_of(photo)
        if not self.rules.new_patients:
            if destination.patient not in known:
                known[destination.patient] = self.client.patient_id(destination.patient)
            if not known[destination.patient]:
                raise Held(
                    f"There is no patient {destination.patient}. "
                    "Register them, or run again with --new-patients."
                )
        with photo.path.open("rb") as file:
            data = file.read(images.MAX_BYTES + 1)
        if Photo.at(photo.path) != photo:
            return  # The next look finds it as a new photo.
        images.decode(data)  # Catches a writer that has paused. Once it goes on, we try again.
        field_id = self.client.upload(
            destination, data, known.get(destination.patient), self.rules.film
        )
        self.upload_state.mark_sent(photo)
        del self.due[photo]
        self.problems.pop(photo, None)
        self.sent += 1
        self.say(f"{self.name(photo)}: field {field_id}, {destination}")

    def _codes_of(self, photo: Photo) -> Codes:
        if self.rules.codes is None:
            folders = photo.path.relative_to(self.folder).parent.parts
            if len(folders) != len(Codes._fields):
                raise Rejected("Put it in PATIENT/SLIDE/, or give --patient and --slide.")
            return Codes(*map(codes.clean, folders))
        meant = self.upload_state.meant_for(photo)
        if meant and not meant.match(self.rules.codes):
            raise Rejected(
                f"It came while the folder was in use for {meant}. "
                "Run again with those codes, or with --reassign if they were wrong."
            )
        return self.rules.codes

    def _put_off(self, photo: Photo, problem: str, seconds: float) -> None:
        self.due[photo] = time.monotonic() + seconds
        if self.problems.get(photo) != problem:
            self.problems[photo] = problem
            self.warn(f"{self.name(photo)}: not sent. {problem}")

    def _note_unreadable(self, error: OSError) -> None:
        if error.filename not in self.unreadable_folders:
            self.unreadable_folders.add(error.filename)
            self.warn(f"Cannot look into {error.filename}: {error.strerror}.")
