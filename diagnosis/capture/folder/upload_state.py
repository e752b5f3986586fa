"""What earlier runs on a folder saw and sent. It is kept apart, as the folder may be read-only."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from diagnosis import codes
from diagnosis.capture.folder.files import Photo
from labsite import home


class Codes(NamedTuple):
    patient: str
    slide: str

    def __str__(self) -> str:
        return f"patient {self.patient}, slide {self.slide}"

    def match(self, other: "Codes") -> bool:
        return list(map(codes.key, self)) == list(map(codes.key, other))


class UploadState:
    """A photo's codes are stored only until it is sent, and its name only as a digest."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.executescript(
            "PRAGMA secure_delete = ON;"
            "CREATE TABLE IF NOT EXISTS sent (photo TEXT PRIMARY KEY);"
            "CREATE TABLE IF NOT EXISTS meant (photo TEXT PRIMARY KEY, patient TEXT, slide TEXT);"
            "CREATE TABLE IF NOT EXISTS last_run (patient TEXT, slide TEXT);"
        )
        self._sent = {key for (key,) in database.execute("SELECT photo FROM sent")}

    def was_sent(self, photo: Photo) -> bool:
        return _key(photo) in self._sent

    def mark_sent(self, photo: Photo) -> None:
        with self.database:
            self.database.execute("INSERT OR IGNORE INTO sent VALUES (?)", [_key(photo)])
            self.database.execute("DELETE FROM meant WHERE photo = ?", [_key(photo)])
        self._sent.add(_key(photo))

    def claim(self, photos: Iterable[Photo], given: Codes, *, overrule: bool) -> None:
        """Note whose these photos are, so that a run for the next patient leaves them alone."""
        statement = f"INSERT OR {'REPLACE' if overrule else 'IGNORE'} INTO meant VALUES (?, ?, ?)"
        with self.database:
            self.database.executemany(statement, [(_key(photo), *given) for photo in photos])

    def begin_run(self, given: Codes) -> Codes | None:
        """Returns the codes that the run before this one was given."""
        earlier = self.database.execute("SELECT patient, slide FROM last_run").fetchone()
        with self.database:
            self.database.execute("DELETE FROM last_run")
            self.database.execute("INSERT INTO last_run VALUES (?, ?)", given)
        return Codes(*earlier) if earlier else None

    def meant_for(self, photo: Photo) -> Codes | None:
        query = "SELECT patient, slide FROM meant WHERE photo = ?"
        row = self.database.execute(query, [_key(photo)]).fetchone()
        return Codes(*row) if row else None


@contextmanager
def open_for(folder: Path) -> Iterator[UploadState]:
    """Raises BlockingIOError while another run has the same folder."""
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "smearlab"
    name = f"upload-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"
    with (
        home.lock(state, name, wait=False),
        closing(sqlite3.connect(state / f"{name}.sqlite3")) as database,
    ):
        yield UploadState(database)


def _key(photo: Photo) -> str:
    return hashlib.sha256(b"%d %d %b" % (photo.size, photo.modified, bytes(photo.path))).hexdigest()
