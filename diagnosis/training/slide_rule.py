"""Fits how a bundle's false alarms vary between patients, for its call of a whole slide."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from diagnosis.training.labels.fields import UNSURE, LabelledField
from diagnosis.training.metrics.pairing import boxes_of, match
from diagnosis.vision.analysis import INFECTED, Analysis
from diagnosis.vision.calibration import Calibration
from diagnosis.vision.slide_call import PRIOR_PATIENTS, Counts, SlideRule


def calibrate_slides(
    calibration: Calibration, validation: Iterable[tuple[LabelledField, Analysis]]
) -> Calibration:
    """Fit on real validation fields, analysed at this calibration's threshold.

    An infected patient's "false alarm" may be an unlabelled parasite, so those patients are used
    only where there are too few healthy ones.
    """
    by_patient: dict[str, list[Counts]] = defaultdict(list)
    infected, film = set(), ""
    for field, analysis in validation:
        film = analysis.film
        by_patient[field.patient].append(_false_alarms(field, analysis))
        if len(boxes_of(field, INFECTED)):
            infected.add(field.patient)
    if not film:
        return calibration
    healthy = by_patient.keys() - infected
    chosen = sorted(healthy if len(healthy) >= PRIOR_PATIENTS else by_patient)
    rule = SlideRule.of(film, (), calibration.sensitivity)
    rule = rule.refitted([Counts.total(by_patient[patient]) for patient in chosen])
    return replace(calibration, false_alarms=(tuple(rule.suspects), tuple(rule.strong)))


def _false_alarms(field: LabelledField, analysis: Analysis) -> Counts:
    suspects = [cell for cell in analysis.cells if cell.label == INFECTED]
    boxes = np.array([cell.box for cell in suspects]).reshape(-1, 4)
    marks = np.vstack([boxes_of(field, INFECTED), boxes_of(field, UNSURE)])
    wrong = replace(analysis, cells=tuple(compress(suspects, ~match(marks, boxes))))
    return Counts.of(wrong)._replace(reference=Counts.of(analysis).reference)
