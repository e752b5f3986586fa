"""Fields for the tests of the models: drawn ones, and real ones where they can be had."""

import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from diagnosis.training.labels.fields import LabelledCell, LabelledField
from diagnosis.training.metrics.evaluation import score_field
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import encode
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field

REAL_DATA = Path(__file__).parents[3] / "shared" / "data"
needs_real_images = pytest.mark.skipif(
    not REAL_DATA.is_dir(), reason="needs the real images in ../shared/data"
)


@cache
def starter():
    return Analyser(Bundle.open(STARTER))


def score(field, analysis):
    cells = tuple(LabelledCell(cell.box, cell.label) for cell in field.cells)
    return score_field(LabelledField(Path(), "", cells), analysis, 1)


def write_coco(folder, seeds, name="train.json", infected=8, marked=None):
    """Drawn fields of 30 red cells, each of a patient of its own. `marked` limits what is boxed."""
    folder.mkdir(exist_ok=True)
    names = {
        "uninfected": "red blood cell",
        "infected": "ring",
        "white_cell": "leukocyte",
        "artefact": "platelet",
    }
    images, annotations = [], []
    for seed in seeds:
        field = draw_field(seed, red_cells=30, infected=infected)
        (folder / f"{seed}.jpg").write_bytes(encode(field.pixels))
        height, width = field.pixels.shape[:2]
        images.append({"id": seed, "file_name": f"{seed}.jpg", "width": width, "height": height})
        for cell in (each for each in field.cells if marked is None or each.label in marked):
            x0, y0, x1, y1 = cell.box
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": seed,
                    "category_id": list(names).index(cell.label),
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                }
            )
    categories = [{"id": index, "name": name} for index, name in enumerate(names.values())]
    (folder / name).write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / name


def write_cutouts(folder, patients):
    """Drawn cells on black, in class folders, named as NLM names its own."""
    for patient in patients:
        field = draw_field(patient, red_cells=24, infected=10, cell_size=100)
        for index, cell in enumerate(field.cells[:24]):
            x0, y0, x1, y1 = cell.box
            pixels = field.pixels[y0 - 5 : y1 + 5, x0 - 5 : x1 + 5]
            mask = np.zeros(pixels.shape[:2], np.uint8)
            cv2.ellipse(
                mask, (np.array(mask.shape[::-1]) / 2, (x1 - x0 + 4, y1 - y0 + 4), 0), 1, -1
            )
            kind = folder / ("Parasitized" if cell.label == "infected" else "Uninfected")
            kind.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels * mask[..., None]).save(kind / f"C{patient}_cell_{index}.png")
    return folder
