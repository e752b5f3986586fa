"""Says when the models' calls on a field need a look, though the image may be good."""

from diagnosis.vision.analysis import INFECTED, Analysis, Cell

LOW_CONFIDENCE = "low_confidence"
MODELS_DISAGREE = "models_disagree"
# Clean validation fields have up to a tenth of their cells in doubt.
MOST_UNSURE_SHARE = 0.15
LEAST_UNSURE_CELLS = 10
SURE, RULED_OUT = 0.8, 0.05


def doubts(analysis: Analysis, doubt_threshold: float) -> list[str]:
    unsure = sum(doubt_threshold <= cell.p_infected < 0.5 for cell in analysis.cells)
    checks = {
        LOW_CONFIDENCE: unsure >= max(LEAST_UNSURE_CELLS, MOST_UNSURE_SHARE * len(analysis.cells)),
        # A suspect is left out, since a person must decide it in any case.
        MODELS_DISAGREE: any(_disputed(cell) for cell in analysis.cells if cell.label != INFECTED),
    }
    return [doubt for doubt, raised in checks.items() if raised]


def _disputed(cell: Cell) -> bool:
    low, high = sorted((cell.detector_score, cell.classifier_score))
    return low <= RULED_OUT and high >= SURE
