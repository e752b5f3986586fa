"""Scores a bundle, as it is served, on a labelled field."""

from dataclasses import astuple

from continual.method.tallies import Tally
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.metrics.evaluation import score_field
from diagnosis.vision.pipeline import Analyser


def score(analyser: Analyser, field: LabelledField) -> Tally:
    analysis = analyser.analyse_file(field.image.read_bytes())
    scored = score_field(field, analysis, analyser.bundle.doubt_threshold)
    found, missed, false_alarms, cleared = astuple(scored.cells)
    return Tally.of_field(found, missed, false_alarms, cleared, scored.count_error)
