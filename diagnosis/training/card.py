"""Writes a bundle's model card from its recipe, its data and its measurements."""

from pathlib import Path

from diagnosis.training.calibrate import PREVALENCE
from diagnosis.training.data.corpus import Corpus
from diagnosis.training.metrics.evaluation import Report
from diagnosis.training.metrics.guesses import LEAST_GUESSES, LEAST_RIGHT_SHARE
from diagnosis.training.metrics.tables import report_tables
from diagnosis.training.recipe import Recipe
from diagnosis.vision.analysis import INFECTED
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.calibration import Calibration

CARD = Path(__file__).parent / "templates" / "card.md"
TESTS = """
### Test

Nothing was trained, calibrated or chosen on these.

{tables}
"""


def write_card(
    recipe: Recipe,
    seed: int,
    parent: Bundle | None,
    sides: tuple[Corpus, Corpus],
    calibration: Calibration,
    validation: dict[str, Report],
    tests: dict[str, Report],
) -> str:
    counts = [_counts(side) for side in sides]
    card = CARD.read_text("utf-8").format(
        recipe=recipe,
        seed=seed,
        note=f"\n\n{recipe.note.strip()}" if recipe.note else "",
        start=_start(recipe, parent),
        prevalence=PREVALENCE,
        calibration=calibration,
        suggests=", ".join(calibration.suggests).replace("_", " ") or "nothing",
        least_guesses=LEAST_GUESSES,
        least_right=LEAST_RIGHT_SHARE,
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


def _start(recipe: Recipe, parent: Bundle | None) -> str:
    if parent:
        return (
            f"The models were fine-tuned from `{parent.name}`, so the terms on its card apply too."
        )
    classifier = "ImageNet" if recipe.pretrained else "random"
    return f"The detectors began with random weights, and the classifier with {classifier} ones."


def _counts(corpus: Corpus) -> dict[str, str]:
    counts = {
        name: f"{len(fields)} fields, "
        f"{sum(cell.label == INFECTED for field in fields for cell in field.cells)} infected cells"
        for name, fields in corpus.sets().items()
    }
    if cells := corpus.cells:
        counts["single cells"] = (
            f"{len(cells)} cells of {len({cell.patient for cell in cells})} patients, "
            f"{sum(cell.infected for cell in cells)} infected"
        )
    return counts
