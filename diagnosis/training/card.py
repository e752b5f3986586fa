"""Writes a bundle's model card from its recipe, its data and its measurements."""

from diagnosis.training.calibrate import PREVALENCE
from diagnosis.training.corpus import Corpus
from diagnosis.training.evaluation import Report
from diagnosis.training.recipe import Recipe
from diagnosis.training.tables import report_tables
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.calibration import Calibration

CARD = """\
# Smearlab bundle: {recipe.name}

Finds the red cells in a photo of a Giemsa-stained thin blood smear and suggests which hold malaria
parasites. It is decision support for a person who reviews and signs, and not a certified device.
It names neither species nor stage, and is not made for thick films.

## Models

- Two `{recipe.detector}` detectors, for all cells and for infected ones, trained from random
  weights. Ultralytics' YOLOv5 has the anchor-free YOLOv8 head, unlike the original YOLOv5 that the
  continual-learning paper used.
- A classifier: `{recipe.backbone}`{start}, cut off at a sixteenth of the crop.
- A logistic fusion of both scores, calibrated as if {prevalence:.0%} of cells were infected. A cell is
  a suspect from {calibration.threshold:.3g}, and doubtful from {calibration.doubt_threshold:.3g}.
  These let {recipe.false_alarm_rate:.1%} and {recipe.doubt_rate:.1%} of uninfected validation cells through.
- Results state what could have been missed using a sensitivity of {calibration.sensitivity:.1%}, the
  lower of those on real and on composed validation fields.

Seed {seed}. Steps: {steps}.

## Data and terms

The weights carry the terms of every source below.

| Source | Credit | Terms |
|---|---|---|
{sources}

| Set | Trained on | Held out for validation |
|---|---|---|
{counts}

Patients are held out whole. Where a set does not name its patients, it is split by file or by run
of photos, so one slide can lie on both sides and its figures may flatter.

Training also used made-up images: {recipe.composed_scenes} *composed* fields, in which one patient's
single cells lie among real white cells and platelets and drawn debris; copies of the real fields
with parasites from the single cells put into healthy cells; and *synthetic* fields like the demo's.
A photo with no label file was labelled by finding in it the infected cells that were cut from it.

## Measurements

Figures are value (95% Wilson interval), count/total. The intervals treat cells as independent, which
cells of one patient are not. An image is called positive by a single suspect, before any review.

### Validation

The fusion and the thresholds were chosen on these.

{validation}
"""

TESTS = """
### Test

Nothing was trained, calibrated or chosen on these.

{tables}
"""


def write_card(
    recipe: Recipe,
    seed: int,
    sides: tuple[Corpus, Corpus],
    calibration: Calibration,
    validation: dict[str, Report],
    tests: dict[str, Report],
) -> str:
    counts = [_counts(side) for side in sides]
    card = CARD.format(
        recipe=recipe,
        seed=seed,
        start=" from ImageNet weights" if recipe.pretrained else "",
        prevalence=PREVALENCE,
        calibration=calibration,
        steps=", ".join(
            f"{stage.replace('_', ' ')} {schedule.steps} of {schedule.batch}"
            for stage, schedule in recipe.schedules.items()
        ),
        sources="\n".join(f"| {s.name} | {s.credit} | {s.terms} |" for s in recipe.sources),
        counts="\n".join(
            f"| {name} | {text} | {counts[1].get(name, 'none')} |"
            for name, text in counts[0].items()
        ),
        validation=report_tables(validation),
    )
    return card + (TESTS.format(tables=report_tables(tests)) if tests else "")


def _counts(corpus: Corpus) -> dict[str, str]:
    sets = {**corpus.fields, "photos": [photo for photo, _ in corpus.photos]}
    counts = {
        name: f"{len(fields)} fields, "
        f"{sum(cell.label == INFECTED for field in fields for cell in field.cells)} infected cells"
        for name, fields in sets.items()
        if fields
    }
    if cells := corpus.cells:
        counts["single cells"] = (
            f"{len(cells)} cells of {len({cell.patient for cell in cells})} patients, "
            f"{sum(cell.infected for cell in cells)} infected"
        )
    return counts
