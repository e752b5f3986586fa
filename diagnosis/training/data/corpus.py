"""Reads a recipe's data, splits it by patient, and turns each side into scenes."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diagnosis.training.data.model_boxes import CellBoxer
from diagnosis.training.data.photos import label_photo
from diagnosis.training.data.scenes import (
    NEGATIVE,
    PHOTO,
    REAL,
    Scene,
    boxes_red_cells,
    cell_size,
    make_scene,
    source_weights,
    tighten,
)
from diagnosis.training.data.single_cells import SingleCell, read_single_cells
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.recipe import Recipe, RecipeError
from diagnosis.training.synthesis.compose import compose_scene, drawn_scene
from diagnosis.training.synthesis.seeding import seed_scene
from diagnosis.training.synthesis.sprites import Donor, Supplies, gather_supplies, make_donor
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
    # The sets of `fields` that a recipe lists as photos.
    photo_sets: set[str] = field(default_factory=set)
    # For a thick-film bundle, the thin films that it takes mature parasites from.
    thin_fields: dict[str, list[LabelledField]] = field(default_factory=dict)

    def sets(self) -> dict[str, list[LabelledField]]:
        """The labelled fields and the photos, without the sets that are empty."""
        sets = {**self.fields, "photos": [photo for photo, _ in self.photos]}
        return {name: fields for name, fields in sets.items() if fields}

    def needs_boxer(self) -> bool:
        return not all(map(boxes_red_cells, self.sets().values()))

    def real_scenes(self, boxer: CellBoxer | None = None) -> list[Scene]:
        """Without a `boxer`, the sets that box no healthy red cell are left out."""
        scenes = [_photo_scene(photo, size, boxer) for photo, size in self.photos]
        for name, fields in self.fields.items():
            progress = tqdm(fields, name, leave=False, mininterval=2)
            if boxes_red_cells(fields):
                scenes += [replace(scene, source=name) for scene in _boxed_scenes(progress)]
            elif boxer:
                kind = REAL if any(labelled.cells for labelled in fields) else NEGATIVE
                kind = PHOTO if name in self.photo_sets else kind
                for labelled in progress:
                    picture = decode(labelled.image.read_bytes())
                    if found := boxer(picture, labelled.cells):
                        scenes.append(replace(make_scene(kind, picture, *found), source=name))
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
        held_out = set(recipe.validation_patients) or hold_out(patients, recipe.validation_share)
        for patient in patients:
            sides.setdefault(patient, validation if patient in held_out else train)

    for source in recipe.sources:
        for name in (*source.fields, *source.cells, *source.photos, *source.thin_fields):
            if any(part.partition(".")[0] == "test" for part in Path(name).parts):
                raise RecipeError(f"{name} is test data, which is for reporting only.")
        cells = [cell for name in source.cells for cell in read_single_cells(data / name)]
        split([cell.patient for cell in cells])
        for cell in cells:
            sides[cell.patient].cells.append(cell)
        listed = [name for name in source.photos if (data / name).is_file()]
        train.photo_sets.update(listed)
        for name in (*source.fields, *listed):
            fields = read_fields(data / name, with_test=False)
            split([labelled.patient for labelled in fields])
            for labelled in fields:
                sides[labelled.patient].fields[name].append(labelled)
        for name in source.thin_fields:
            train.thin_fields[name] = read_fields(data / name, with_test=False)
        for name in (name for name in source.photos if name not in listed):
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
    rng: np.random.Generator, supplies: Supplies, donors: list[Donor], count: int
) -> list[Scene]:
    if not donors:
        return []
    white_cells, platelets = (
        [specimen.sprite for specimen in each]
        for each in (supplies.white_cells, supplies.platelets)
    )
    # Patients with many cells come up more often, but do not crowd out the other stains.
    weights = np.sqrt([len(donor.infected) + len(donor.uninfected) for donor in donors])
    chosen = rng.choice(len(donors), count, p=weights / weights.sum())
    return [
        compose_scene(rng, donors[index], white_cells, platelets)
        for index in tqdm(chosen, "composing", leave=False, mininterval=2)
    ]


def training_scenes(
    corpus: Corpus, recipe: Recipe, seed: int, boxer: CellBoxer | None
) -> list[Scene]:
    rng = np.random.default_rng(seed)
    real, donors = corpus.real_scenes(boxer), corpus.donors()
    supplies = gather_supplies(real, donors, corpus.cells)
    composed = composed_scenes(rng, supplies, donors, recipe.composed_scenes)
    drawn = [drawn_scene(rng) for _ in range(max(recipe.composed_scenes // 20, 2))]
    grounds = (real + composed[: len(composed) // 8]) or drawn
    chosen = rng.choice(len(grounds), recipe.seeded_scenes, p=source_weights(grounds))
    seeded = [
        seed_scene(rng, grounds[index], supplies)
        for index in tqdm(chosen, "seeding", leave=False, mininterval=2)
    ]
    return real + composed + drawn + seeded


def _boxed_scenes(fields: Iterable[LabelledField]) -> list[Scene]:
    """A field with few boxes has the cell size of the others of the same width."""
    scenes, known, waiting = [], defaultdict(list), []
    for labelled in fields:
        picture = decode(labelled.image.read_bytes())
        cells = tighten(picture, labelled.cells)
        if size := cell_size(cells):
            known[picture.width].append(size)
            scenes.append(make_scene(REAL, picture, cells, size))
        else:
            waiting.append((labelled, picture.width))
    for labelled, width in waiting:
        if known[width]:
            picture, size = decode(labelled.image.read_bytes()), float(np.median(known[width]))
            scenes.append(make_scene(REAL, picture, labelled.cells, size))
    return scenes


def _photo_scene(photo: LabelledField, size: float, boxer: CellBoxer | None) -> Scene:
    picture = decode(photo.image.read_bytes())
    found = boxer(picture, photo.cells) if boxer else None
    return replace(make_scene(PHOTO, picture, *(found or (photo.cells, size))), source=PHOTO)
