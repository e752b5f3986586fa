"""Scores a bundle, as it is served, on a labelled field."""

from dataclasses import astuple

from continual.method.confusion import ConfusionCounts
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.metrics.evaluation import score_field
from diagnosis.vision.pipeline import Analyser


def score(analyser: Analyser, field: LabelledField) -> ConfusionCounts:
    analysis = analyser.analyse_file(field.image.read_bytes())
    scored = score_field(field, analysis, analyser.bundle.doubt_threshold)
    return ConfusionCounts.of_field(*astuple(scored.cells))
