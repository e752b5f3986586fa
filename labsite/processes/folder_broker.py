"""Kombu's filesystem transport, the broker with no server, with its races closed.

The stock channel can hand a worker a message that is still being written, which stops the
worker; it passes messages through the system's temporary folder; and two processes can corrupt
its routing table. Here a message appears by rename and is claimed by unlink, with no such table.
"""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils import json

from labsite import private_files


class Channel(filesystem.Channel):
    supports_fanout = False
    get_table = virtual.Channel.get_table

    def _folder(self, queue: str) -> Path:
        folder = Path(self.transport_options["folder"]) / queue
        private_files.make_folder(folder)
        return folder

    def _messages(self, queue: str) -> list[Path]:
        folder = self._folder(queue)
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".json")]  # noqa: PTH208

    # Kombu's own base classes disagree on the second argument's name.
    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:  # type: ignore[override]
        draft = self._folder(queue) / f"{time.time_ns():020}-{uuid.uuid4().hex}.draft"
        try:
            draft.write_text(json.dumps(message))
            draft.rename(draft.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> dict[str, Any]:
        for path in self._messages(queue):
            try:
                text = path.read_bytes()
                path.unlink()
                return json.loads(text)
            except (FileNotFoundError, PermissionError):
                continue  # Another worker was first. On Windows, it may still have the file open.
            except ValueError:
                continue  # Cut short by a power failure. The sweep sends the job again.
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))

    def _purge(self, queue: str) -> int:
        messages = self._messages(queue)
        for path in messages:
            path.unlink(missing_ok=True)
        return len(messages)


class Transport(filesystem.Transport):
    """A transport that polls the folder from Celery's event loop.

    Off that loop, Celery's pool shares one lock among its children, and hangs for good if an idle
    child is killed while holding it.
    """

    Channel = Channel
    implements = filesystem.Transport.implements.extend(asynchronous=True)
    polling_interval = 0.05
    cycle: Any

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.call_repeatedly(self.polling_interval, self._deliver_waiting)

    def _deliver_waiting(self) -> None:
        with suppress(Empty):
            while True:
                self.cycle.get(self._deliver)
