"""Class names, as other tools and data sets spell them."""

import re
from collections.abc import Mapping

from diagnosis.training.labels.fields import CLASS_NAMES
from diagnosis.vision.analysis import STAGES

SYNONYMS = {
    "uninfected": ("rbc", "red cell", "red blood cells", "erythrocyte", "uninfected rbc"),
    "infected": ("parasite", "plasmodium", "parasitised", "infected rbc", "infected cell"),
    "white cell": ("wbc", "white blood cell", "white blood cells", "leucocyte"),
    "platelet": ("platelets",),
    "artefact": ("artifact", "debris", "stain precipitation", "air bubble", "bacteria"),
    # A parasite that infects no living cell is no example of an infected cell, nor of a clean one.
    "unsure": ("unclear", "parasite outside cell", "dead parasite"),
}
# What an export calls its classes. New names go at the end, as YOLO files hold only the index.
EXPORTED = ("uninfected", "infected", *STAGES, "white cell", "artefact", "unsure")


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def vocabulary(own: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Map each `plain` name to a label and stage. `own` maps a set's names to known ones."""
    known = {name: (label, name if name in STAGES else "") for name, label in CLASS_NAMES.items()}
    known |= {other: known[name] for name, others in SYNONYMS.items() for other in others}
    return known | {plain(theirs): known[plain(ours)] for theirs, ours in own.items()}


def exported_name(label: str, stage: str) -> str:
    return stage if CLASS_NAMES.get(stage) == label else plain(label)
