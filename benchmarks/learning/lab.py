"""A lab's labelled photos, and a reviewer who uploads and signs them through the API."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from benchmarks.harness.clients import Client
from benchmarks.harness.installation import wait_for
from diagnosis.training.metrics.pairing import match
from diagnosis.vision.analysis import STAGES

PARASITES = {"parasite", *STAGES}
SINGLES = 3
NONE_AT_THE_EYEPIECE = {"fields": 100, "white_cells": 500, "asexual": 0, "gametocytes": 0}


@dataclass(frozen=True)
class Photo:
    path: Path
    parasites: np.ndarray
    difficult: np.ndarray


def read_patients(labels: Path) -> dict[str, list[Photo]]:
    """Read a COCO file whose images name their patients."""
    coco = json.loads(labels.read_text())
    names = {each["id"]: each["name"] for each in coco["categories"]}
    boxes = defaultdict(list)
    for each in coco["annotations"]:
        x, y, width, height = each["bbox"]
        name = names[each["category_id"]]
        boxes[each["image_id"], "parasite" if name in PARASITES else name].append(
            [x, y, x + width, y + height]
        )
    patients = defaultdict(list)
    for image in coco["images"]:
        kinds = (
            np.reshape(boxes[image["id"], kind], (-1, 4)) for kind in ("parasite", "difficult")
        )
        path = labels.parent / "images" / Path(image["file_name"]).name
        patients[image["patient"]].append(Photo(path, *kinds))
    return patients


class Reviewer:
    """Decides what the gallery shows by the labels, signs, and does nothing else."""

    def __init__(
        self, client: Client, site: str, film: str, doubtful: int, error_rate: float
    ) -> None:
        self.client, self.site, self.film = client, site, film
        self.doubtful, self.error_rate = doubtful, error_rate
        self.random = random.Random(0)

    def sign_slide(self, patient: str, photos: list[Photo]) -> None:
        by_field = {}
        for photo in photos:
            codes = {"site": self.site, "patient": patient, "slide": patient}
            if self.film == "thick":
                codes["film"] = self.film
            image = {"image": (photo.path.name, photo.path.read_bytes())}
            by_field[self._call("POST", "fields/", data=codes, files=image)["id"]] = photo
        slide = wait_for(lambda: self._analysed_slide(patient), "the analyses", 600)
        self.review = self._call("POST", f"slides/{slide['id']}/review/")
        for field in self.review["field_verdicts"]:
            if field["warnings"]:
                self._act("verdict", field=field["id"], name="accepted")
        decided = self._decide(by_field)
        parasites = decided["infected"]
        for cells in filter(None, [*([cell] for cell in parasites[:SINGLES]), parasites[SINGLES:]]):
            self._act("label", cells=cells, name="infected")
        if decided["unsure"]:
            self._act("label", cells=decided["unsure"], name="unsure")
        if decided["other"]:
            self._act("dismiss", cells=decided["other"])
        if not parasites and self.film == "thick":
            self._act("thick_count", count=NONE_AT_THE_EYEPIECE)
        if parasites:
            self._act("species", species=["undetermined"])
        signature = {name: self.review[name] for name in ("version", "revision")}
        signature |= {"gametocytes_seen": False, "told": "The ward"}
        self._call("POST", f"reviews/{self.review['id']}/sign/", json=signature)

    def _decide(self, photos: dict[int, Photo]) -> dict[str, list[str]]:
        cells = self.review["cells"]
        unseen = [cell for cell in cells if cell["group"] == "doubtful"][self.doubtful :]
        decided = defaultdict(list)
        for field, photo in photos.items():
            own = [c for c in cells if c["id"].startswith(f"{field}:") and c not in unseen]
            boxes = np.reshape([cell["box"] for cell in own], (-1, 4))
            truths = zip(match(photo.parasites, boxes), match(photo.difficult, boxes), strict=True)
            for cell, (infected, difficult) in zip(own, truths, strict=True):
                if difficult and not infected:
                    decided["unsure"].append(cell["id"])
                else:
                    slips = self.random.random() < self.error_rate
                    decided["infected" if infected != slips else "other"].append(cell["id"])
        return decided

    def _analysed_slide(self, code: str) -> Any:
        (slide,) = self._call("GET", "slides/", params={"code": code})["results"]
        return None if slide["fields_waiting"] else slide

    def _act(self, kind: str, **action: Any) -> None:
        action |= {"type": kind, "id": uuid4().hex, "version": self.review["version"]}
        self.review = self._call("POST", f"reviews/{self.review['id']}/actions/", json=action)

    def _call(self, method: str, path: str, **content: Any) -> Any:
        reply = self.client.insist(method, path, **content)
        if not reply.ok:
            raise RuntimeError(f"{method} {path} was refused: {reply.text}")
        return reply.json()
