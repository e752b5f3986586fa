"""Reads the study's cells and their patients."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from diagnosis.training.data.single_cells import SingleCell, read_single_cells
from diagnosis.training.labels.fields import LabelError
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.images import ImageError, decode
from xai.corruptions import PAPER_CELL_WIDTH
from xai.study.recipe import StudyError
from xai.study.work import Work, whole

# NLM's `C<number>`, or else all before the first underscore.
PATIENT_PATTERN = r"^C\d+|^[^_]+(?=_)"
PATIENT_ADVICE = "--patient takes a regular expression that finds the patient in a file's name."


@dataclass(frozen=True)
class Cells:
    files: list[SingleCell]
    patients: Array
    resize: int
    # One line for each file that was left out.
    skipped: list[str]

    def __len__(self) -> int:
        return len(self.files)

    @cached_property
    def infected(self) -> Array:
        return np.array([file.infected for file in self.files], bool)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(self.resize).encode())
        for file, patient in zip(self.files, self.patients.tolist(), strict=True):
            digest.update(ascii((patient, file.infected, len(file.data))).encode() + file.data)
        return digest.hexdigest()

    def view(self, index: int) -> Pixels:
        """A cell as the paper's networks saw it, which is what its corruptions are sized for."""
        pixels = self.files[index].pixels()
        smooth = cv2.INTER_AREA if min(pixels.shape[:2]) > self.resize else cv2.INTER_LINEAR
        square = cv2.resize(pixels, (self.resize, self.resize), interpolation=smooth)
        start = (self.resize - PAPER_CELL_WIDTH) // 2
        return square[start : start + PAPER_CELL_WIDTH, start : start + PAPER_CELL_WIDTH]

    def inputs(self, side: int, work: Work) -> Pixels:
        """Every cell at a network's size. They stay on disk, as 27,000 at 224 px take 4 GB."""
        path = work.part("inputs", self.fingerprint, side).folder / "pixels.npy"
        if not path.exists():
            with whole(path) as partial:
                shape = (len(self), side, side, 3)
                pixels = np.lib.format.open_memmap(partial, "w+", np.uint8, shape)
                for index in tqdm(range(len(self)), f"cells at {side} px", disable=None):
                    pixels[index] = shrink(self.view(index), side)
                pixels.flush()
        return np.asarray(np.load(path, mmap_mode="r"))


def shrink(view: Pixels, side: int) -> Pixels:
    return cv2.resize(view, (side, side), interpolation=cv2.INTER_AREA)


def read_cells(source: Path, resize: int, patient_pattern: str = PATIENT_PATTERN) -> Cells:
    try:
        pattern = re.compile(patient_pattern)
    except re.error as error:
        raise StudyError(f"{patient_pattern} is no regular expression: {error}.") from error
    files: list[SingleCell] = []
    skipped: list[str] = []
    try:
        found = read_single_cells(source, skipped)
    except LabelError as error:
        raise StudyError(error) from error
    for file in sorted(found, key=lambda file: (file.name, file.infected, file.data)):
        try:
            decode(file.data)
            files.append(file)
        except ImageError as error:
            skipped.append(f"{file.name}: {error}")
    patients = np.array([_patient(file.name, pattern) for file in files], str)
    return Cells(files, patients, resize, skipped)


def _patient(name: str, pattern: re.Pattern[str]) -> str:
    match = pattern.search(name)
    patient = match and match[1 if pattern.groups else 0]
    if not patient:
        raise StudyError(f"{name} does not say whose cell it is. {PATIENT_ADVICE}")
    # Taking P1 and p1 for one patient is the safe mistake: it cannot leak between folds.
    return patient.strip().casefold()
