"""Trains the network that tells the film, on the data and the split of the two starters' recipes.

python -m diagnosis.training.films DATA OUT
"""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from diagnosis.training.data.corpus import Corpus, read_corpus
from diagnosis.training.data.scenes import DRAWN, balance
from diagnosis.training.labels.fields import LabelledCell
from diagnosis.training.loop import fit
from diagnosis.training.metrics.tables import markdown_table
from diagnosis.training.models.classifier import FilmClassifier
from diagnosis.training.models.export import export_graph
from diagnosis.training.recipe import RECIPES, read_recipe
from diagnosis.training.sampling.augment import beyond_rim, clutter, rephotograph, restain
from diagnosis.training.schedule import Schedule
from diagnosis.training.thick.scenes import evenly_lit_scene
from diagnosis.training.thick.seeding import ThickSupplies, crowd_scene, seed_thick_scene
from diagnosis.vision.analysis import INFECTED, THICK, THIN, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, resize
from diagnosis.vision.bundle import CARD
from diagnosis.vision.crops import CELL
from diagnosis.vision.film_classification import tell_film
from diagnosis.vision.film_evidence import (
    FILMS,
    MODEL,
    NEITHER,
    VIEW,
    ZOOM,
    cut_views,
    even_light,
    weigh_films,
)
from diagnosis.vision.images import Picture, decode
from diagnosis.vision.lighting import WHITE
from diagnosis.vision.runtime import Graph, load_small_graph
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field

RECIPE_NAMES = {THIN: "starter", THICK: "thick"}
BACKBONE = "mobilenetv3_large_100.ra_in1k"
SCHEDULE = Schedule(steps=2400, batch=16, learning_rate=0.002)
SHARES = {THIN: 0.38, THICK: 0.5, NEITHER: 0.12}
MOST_THIN_FIELDS_A_SET, THIN_SIDE = 60, 768
DRAWN_FIELDS, COMPOSED_FIELDS = 12, 120
# The least and the most that a field is enlarged. Below 1, mirror images of it fill the view.
ZOOMS = {THIN: (0.3, 5.0), THICK: (0.75, 7.0)}


@dataclass(frozen=True)
class Example:
    film: str
    source: str
    # The evenly lit field, then at half its size, and so on.
    levels: list[Pixels]
    # Where a person would point a close view.
    objects: Array

    @classmethod
    def of(cls, film: str, source: str, pixels: Pixels, objects: Array | None = None) -> "Example":
        levels = [pixels]
        while min(levels[-1].shape[:2]) > 32:
            levels.append(resize(levels[-1], levels[-1].shape[1] // 2, len(levels[-1]) // 2))
        return cls(film, source, levels, np.empty((0, 2)) if objects is None else objects)


class FilmSampler:
    def __init__(self, examples: list[Example]) -> None:
        self.examples = {film: [e for e in examples if e.film == film] for film in (THIN, THICK)}
        self.weights = {f: balance([e.source for e in each]) for f, each in self.examples.items()}

    def __call__(self, rng: np.random.Generator, count: int) -> tuple[Pixels, Array, Array]:
        """The views, each one's film, and the log of how many white cells fit across it."""
        films = rng.choice(len(FILMS), count, p=[SHARES[film] for film in FILMS])
        views, across = zip(*(self._draw(rng, FILMS[index]) for index in films), strict=True)
        return np.stack(views), films, np.log(across, dtype=np.float32)

    def _draw(self, rng: np.random.Generator, film: str) -> tuple[Pixels, float]:
        if film == NEITHER:
            example = Example.of(THIN, "", _no_film(rng))
        else:
            example = self.examples[film][rng.choice(len(self.weights[film]), p=self.weights[film])]
        size = np.array(example.levels[0].shape[1::-1])
        zoom = np.exp(rng.normal(0.05, 0.12))
        if rng.random() < 0.5:
            zoom = np.exp(rng.uniform(*np.log(ZOOMS[example.film])))
        extent = size.max() / zoom
        middle = size / 2 + rng.uniform(-0.4, 0.4, 2) * (size - extent).clip(size / 8)
        if zoom > 2 and len(example.objects) and rng.random() < 0.8:
            middle = rng.choice(example.objects) + rng.uniform(-0.3, 0.3, 2) * extent
        angle = rng.uniform(0, 360)
        side = round(VIEW * ZOOM)
        flat = _cut(example, middle, extent, angle, side)
        if rng.random() < 0.15:
            flat = cv2.GaussianBlur(flat, (0, 0), rng.uniform(0.7, 2.2))
        both = np.vstack(cut_views(flat))
        for _ in range(rng.choice(3, p=(0.15, 0.5, 0.35))):
            both = restain(rng, both)
        both = rephotograph(rng, both, 0.6)
        views = both.reshape(2, VIEW, VIEW, 3)
        views[0, _unlit(rng, VIEW)] = WHITE
        return views, extent / CELL


def film_loss(model: nn.Module, batch: tuple[Pixels, Array, Array]) -> Tensor:
    """Cross-entropy for the film, and for a thick one the Gaussian likelihood of its scale."""
    device = next(model.parameters()).device
    views, films, across = (torch.from_numpy(array).to(device) for array in batch)
    outputs = model(views)
    mean, log_spread = outputs[:, len(FILMS) :].T
    error = ((mean - across) / log_spread.exp()) ** 2 / 2 + log_spread
    told = nn.functional.cross_entropy(outputs[:, : len(FILMS)], films, label_smoothing=0.01)
    return told + 0.5 * (error * (films == FILMS.index(THICK))).mean()


def make_examples(rng: np.random.Generator, sides: dict[str, Corpus]) -> list[Example]:
    examples = [
        Example.of(THIN, name, even_light(picture, THIN_SIDE / picture.lighting.longer_side))
        for name, picture in _thin_pictures(rng, sides[THIN])
    ]
    real = [
        evenly_lit_scene(decode(field.image.read_bytes()), field.cells, name)
        for name, fields in sides[THICK].fields.items()
        for field in tqdm(fields, name, leave=False, mininterval=2)
    ]
    scenes, supplies = list(real), ThickSupplies.of(real, [])
    for seed in rng.integers(10**6, 10**9, DRAWN_FIELDS).tolist():
        parasites, white_cells = rng.integers((60, 16)).tolist()
        drawn = draw_thick_field(seed, parasites=parasites, white_cells=white_cells)
        cells = tuple(LabelledCell(cell.box, cell.label) for cell in drawn.cells)
        scenes.append(evenly_lit_scene(Picture.of(drawn.pixels), cells, DRAWN))
    for compose in (crowd_scene, seed_thick_scene):
        for index in rng.integers(len(real), size=COMPOSED_FIELDS):
            scenes.append(replace(compose(rng, real[index], supplies), source=compose.__name__))
    return examples + [
        Example.of(THICK, s.source, s.pixels, centres(s.boxes[s.where(INFECTED, WHITE_CELL)]))
        for s in scenes
    ]


def train(data: Path, out: Path) -> None:
    recipes = {film: read_recipe(RECIPES / f"{name}.toml") for film, name in RECIPE_NAMES.items()}
    sides = {film: read_corpus(recipe, data) for film, recipe in recipes.items()}
    examples = make_examples(np.random.default_rng(0), {f: each[0] for f, each in sides.items()})
    torch.manual_seed(0)
    model, work = FilmClassifier(BACKBONE, pretrained=True), Path(f"{out}.work")
    for folder in (out, work):
        folder.mkdir(parents=True, exist_ok=True)
    fit(
        model,
        FilmSampler(examples),
        film_loss,
        SCHEDULE,
        seed=0,
        checkpoint=work / "film.checkpoint",
    )
    export_graph(model, (1, 2, VIEW, VIEW, 3), {}, out / MODEL.name)
    graph = load_small_graph(out / MODEL.name)
    rows = [
        [name, film, *_count_calls(graph, [field.image for field in fields])]
        for film, (_, validation) in sides.items()
        for name, fields in validation.sets().items()
    ]
    card = (Path(__file__).parent / "templates" / "film_card.md").read_text("utf-8")
    table = markdown_table(["Held out of", "Film", "Told thin", "Told thick", "Not told"], rows)
    (out / CARD).write_text(card.format(backbone=BACKBONE, schedule=SCHEDULE, table=table), "utf-8")


def _count_calls(graph: Graph, photos: list[Path]) -> list[str]:
    calls = Counter(tell_film(weigh_films(decode(path.read_bytes()), graph)) for path in photos)
    return [str(calls[film]) for film in (THIN, THICK, None)]


def _thin_pictures(rng: np.random.Generator, corpus: Corpus) -> Iterator[tuple[str, Picture]]:
    for name, fields in corpus.fields.items():
        for index in tqdm(rng.permutation(len(fields))[:MOST_THIN_FIELDS_A_SET], name, leave=False):
            yield name, decode(fields[index].image.read_bytes(), THIN_SIDE)
    for seed in rng.integers(10**6, 10**9, 2 * DRAWN_FIELDS).tolist():
        count = int(np.exp(rng.uniform(1, 5.5)))
        drawn = draw_field(seed, red_cells=count, infected=int(count * rng.random() ** 3))
        yield DRAWN, Picture.of(drawn.pixels)


def _cut(example: Example, middle: Array, extent: float, angle: float, side: int) -> Pixels:
    level = int(np.clip(np.log2(extent / side), 0, len(example.levels) - 1))
    x, y = (middle / 2**level).tolist()
    matrix = cv2.getRotationMatrix2D((x, y), angle, side * 2**level / extent)
    matrix[:, 2] += side / 2 - x, side / 2 - y
    return cv2.warpAffine(
        example.levels[level], matrix, (side, side), borderMode=cv2.BORDER_REFLECT
    )


def _unlit(rng: np.random.Generator, side: int) -> Array:
    """What lies outside a frame of some shape, an eyepiece's disc, or the edge of the film."""
    y, x = np.abs(np.ogrid[-1 : 1 : side * 1j]), np.abs(np.ogrid[-1 : 1 : side * 1j])[:, None]
    unlit = np.zeros((side, side), bool) | ((x, y)[rng.integers(2)] > rng.choice((1, 0.75, 0.56)))
    if rng.random() < 0.35:
        unlit |= x**2 + y**2 > rng.uniform(1, 1.3)
    if rng.random() < 0.15:
        unlit |= beyond_rim(rng, side, rng.uniform(0, 0.3) * side)
    return np.asarray(unlit)


def _no_film(rng: np.random.Generator) -> Pixels:
    """Print, shapes and blotches, or bare glass."""
    if rng.random() < 0.25:
        return np.asarray(
            rng.normal(WHITE, rng.uniform(0, 3), (200, 200, 1)).repeat(3, 2), np.uint8
        )
    return clutter(rng, 256)


if __name__ == "__main__":
    train(Path(sys.argv[1]), Path(sys.argv[2]))
