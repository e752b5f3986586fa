"""Clients of the API, and the small drawn photos that they send."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import requests

from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field

NO_ANSWER = "no answer"


def drawn_photo(seed: int, red_cells: int = 24) -> bytes:
    return encode(draw_field(seed, red_cells=red_cells, infected=2).pixels)


@dataclass
class Upload:
    site: str
    patient: str
    slide: str
    data: bytes = field(repr=False)
    key: str = field(default_factory=lambda: uuid4().hex)
    # Set once the server has acknowledged it.
    field_id: int | None = None
    # Set when the server says that it did not take the photo.
    refused: bool = False


class Client:
    """For one thread."""

    def __init__(self, url: str, token: str) -> None:
        self.api, self.session = f"{url}/api/v1/", requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Bearer {token}"
        self.replies: Counter[str] = Counter()

    def call(self, method: str, path: str, **content: Any) -> requests.Response | None:
        try:
            reply = self.session.request(method, self.api + path, timeout=120, **content)
        except requests.RequestException:
            self.replies[NO_ANSWER] += 1
            return None
        self.replies[str(reply.status_code)] += 1
        return reply

    def insist(self, method: str, path: str, **content: Any) -> requests.Response:
        """Send it again until the answer is not the server's own fault, as a phone does."""
        while (reply := self.call(method, path, **content)) is None or reply.status_code >= 500:
            time.sleep(0.3)
        return reply

    def upload(self, upload: Upload, *, once: bool = False) -> None:
        reply = (self.call if once else self.insist)(
            "POST",
            "fields/",
            data={"site": upload.site, "patient": upload.patient, "slide": upload.slide},
            files={"image": ("photo.jpg", upload.data)},
            headers={"Idempotency-Key": upload.key},
        )
        if reply is None:
            return
        if reply.ok:
            upload.field_id = reply.json()["id"]
        else:
            upload.refused = reply.status_code < 500 or '"disk_full"' in reply.text
