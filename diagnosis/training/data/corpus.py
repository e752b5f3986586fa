"""Reads a recipe's data, splits it by patient, and turns each side into scenes."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diagnosis.training.data.photos import label_photo
from diagnosis.training.data.scenes import PHOTO, REAL, Scene, cell_size, make_scene, tighten
from diagnosis.training.data.single_cells import SingleCell, read_single_cells
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.recipe import Recipe, RecipeError
from diagnosis.training.synthesis.compose import compose_scene, drawn_scene, seed_photo, seed_scene
from diagnosis.training.synthesis.sprites import Donor, lift_objects, make_donor
from diagnosis.vision.analysis import ARTEFACT, WHITE_CELL
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.crops import CROP, single_cell_crop
from diagnosis.vision.images import decode


@dataclass
class Corpus:
    """One side of the split."""

    # Labelled fields, by the file that lists them.
    fields: dict[str, list[LabelledField]] = field(default_factory=lambda: defaultdict(list))
    # Photos with their infected cells located, and their cell size.
    photos: list[tuple[LabelledField, float]] = field(default_factory=list)
    cells: list[SingleCell] = field(default_factory=list)

    def real_scenes(self) -> list[Scene]:
        scenes = [_scene(PHOTO, photo, size) for photo, size in self.photos]
        for name, fields in self.fields.items():
            # A field with few boxes has the cell size of its like: same set, same width.
            known, waiting = defaultdict(list), []
            for labelled in tqdm(fields, name, leave=False, mininterval=2):
                picture = decode(labelled.image.read_bytes())
                cells = tighten(picture, labelled.cells)
                if size := cell_size(cells):
                    known[picture.width].append(size)
                    scenes.append(make_scene(REAL, picture, cells, size))
                else:
                    waiting.append((labelled, picture.width))
            scenes += [
                _scene(REAL, labelled, float(np.median(known[width])))
                for labelled, width in waiting
                if known[width]
            ]
        return scenes

    def donors(self) -> list[Donor]:
        by_patient = defaultdict(list)
        for cell in self.cells:
            by_patient[cell.patient].append(cell)
        donors = map(make_donor, tqdm(by_patient.values(), "patients", leave=False, mininterval=2))
        return [donor for donor in donors if donor.uninfected]

    def single_crops(self) -> Pixels:
        crops = [single_cell_crop(cell.pixels()) for cell in self.cells]
        return np.array(crops, np.uint8).reshape(-1, CROP, CROP, 3)


def read_corpus(recipe: Recipe, data: Path) -> tuple[Corpus, Corpus]:
    """The training side and the validation side."""
    train, validation = Corpus(), Corpus()

    sides: dict[str, Corpus] = {}

    def split(patients: list[str]) -> None:
        held_out = hold_out(patients, recipe.validation_share)
        for patient in patients:
            sides.setdefault(patient, validation if patient in held_out else train)

    for source in recipe.sources:
        for name in (*source.fields, *source.cells, *source.photos):
            if any(part.partition(".")[0] == "test" for part in Path(name).parts):
                raise RecipeError(f"{name} is test data, which is for reporting only.")
        cells = [cell for name in source.cells for cell in read_single_cells(data / name)]
        split([cell.patient for cell in cells])
        for cell in cells:
            sides[cell.patient].cells.append(cell)
        for name in source.fields:
            fields = read_fields(data / name, with_test=False)
            split([labelled.patient for labelled in fields])
            for labelled in fields:
                sides[labelled.patient].fields[name].append(labelled)
        for name in source.photos:
            for path in sorted((data / name).iterdir()):
                labelled, size = label_photo(path, cells)
                sides[labelled.patient].photos.append((labelled, size))
    return train, validation


def hold_out(patients: list[str], share: float) -> set[str]:
    """Whole patients, in the order of a stable hash, who together have up to `share` of a set."""
    counts, room, chosen = Counter(patients), share * len(patients), set()
    for patient in sorted(counts, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if counts[patient] <= room:
            chosen.add(patient)
            room -= counts[patient]
    return chosen


def composed_scenes(
    rng: np.random.Generator, real: list[Scene], donors: list[Donor], count: int
) -> list[Scene]:
    if not donors:
        return []
    white_cells, platelets = lift_objects(real, WHITE_CELL), lift_objects(real, ARTEFACT)
    # Patients with many cells come up more often, but do not crowd out the other stains.
    weights = np.sqrt([len(donor.infected) + len(donor.uninfected) for donor in donors])
    chosen = rng.choice(len(donors), count, p=weights / weights.sum())
    return [
        compose_scene(rng, donors[index], white_cells, platelets)
        for index in tqdm(chosen, "composing", leave=False, mininterval=2)
    ]


def training_scenes(corpus: Corpus, composed: int, seed: int) -> list[Scene]:
    rng = np.random.default_rng(seed)
    real, donors = corpus.real_scenes(), corpus.donors()
    scenes = real + composed_scenes(rng, real, donors, composed)
    if parasites := [parasite for donor in donors for parasite in donor.parasites]:
        scenes += [seed_scene(rng, scene, parasites) for scene in real if scene.kind == REAL]
    scenes += [drawn_scene(rng) for _ in range(max(composed // 20, 2))]
    return scenes + seeded_photos(real, parasites, composed // 40, seed)


def seeded_photos(
    real: list[Scene], parasites: list[Pixels], copies: int, seed: int
) -> list[Scene]:
    """Real photos are too few to hold enough parasites of their own."""
    rng, photos = np.random.default_rng([seed, 2]), [s for s in real if s.kind == PHOTO]
    return [seed_photo(rng, photo, parasites) for photo in photos * copies if parasites]


def _scene(kind: str, labelled: LabelledField, size: float) -> Scene:
    return make_scene(kind, decode(labelled.image.read_bytes()), labelled.cells, size)
