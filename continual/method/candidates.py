"""Turns trained models into a bundle: exported, recalibrated as served, and sealed."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch import nn

from continual.method.recalibration import FALSE_ALARM_RATE, recalibrate
from diagnosis.training.calibrate import observe_fields
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.models.export import export_model
from diagnosis.training.models.networks import untrained_models
from diagnosis.vision.bundle import CARD, MANIFEST, Bundle, Design
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.images import Picture, decode
from diagnosis.vision.pipeline import Analyser


def seal(
    models: dict[str, nn.Module],
    folder: Path,
    label: str,
    design: Design,
    *,
    card: str,
    calibration: Calibration,
    validation: Iterable[list[LabelledField]] = (),
    false_alarm_rate: float = FALSE_ALARM_RATE,
) -> Bundle:
    """Export the models to `folder`, which appears whole or not at all.

    They are recalibrated on `validation`, a list for each site. With none, `calibration` stays.
    """
    draft = folder.with_name(f"{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for name, model in models.items():
        export_model(model, draft, name)
    (draft / CARD).write_text(card, "utf-8")
    analyser = Analyser(Bundle.seal(draft, label, design, calibration), torch.get_num_threads())

    def pictures(fields: list[LabelledField]) -> Iterator[tuple[LabelledField, Picture]]:
        for field in fields:
            yield field, decode(field.image.read_bytes())

    samples = [observe_fields(analyser, pictures(fields)) for fields in validation if fields]
    if samples:
        Bundle.seal(draft, label, design, recalibrate(samples, calibration, false_alarm_rate))
    _flush([*draft.iterdir(), draft])
    draft.rename(folder)
    _flush([folder.parent])
    return Bundle.open(folder)


def sealed(folder: Path) -> Bundle | None:
    return Bundle.open(folder) if (folder / MANIFEST).exists() else None


def with_random_weights(folder: Path, design: Design) -> Bundle:
    """Give the untrained bundle that forward transfer is measured against."""
    if bundle := sealed(folder):
        return bundle
    torch.manual_seed(0)
    models = untrained_models(design)
    card = "# Random weights\n\nNever trained. It only sets the level for forward transfer.\n"
    return seal(models, folder, "random", design, card=card, calibration=Calibration())


def _flush(paths: list[Path]) -> None:
    """A bundle that the database names must survive a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
