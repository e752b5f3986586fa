"""Small labelled sets, written as other tools write them."""

import itertools
import json

import numpy as np
from PIL import ExifTags, Image

WIDTH, HEIGHT = 200, 100
# Class and box in the upright image.
CELLS = [("red blood cell", (10, 20, 30, 40)), ("ring", (120, 50, 150, 70))]
READ = [((10, 20, 30, 40), "uninfected", ""), ((120, 50, 150, 70), "infected", "ring")]
NAMES = ["ring", "red blood cell"]
_seeds = itertools.count()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def photo(path, orientation=1, pixels=None):
    """A photo unlike any other, whose stored raster is 200 by 100."""
    if pixels is None:
        pixels = np.random.default_rng(next(_seeds)).integers(150, 255, (HEIGHT, WIDTH, 3), "uint8")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif)
    return path


def coco_document(images=("a.jpg",), cells=CELLS, **record):
    size = {"width": WIDTH, "height": HEIGHT}
    ids = {
        name: 7 * index for index, name in enumerate(dict.fromkeys(NAMES + [c[0] for c in cells]))
    }
    return {
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "images": [{"id": i, "file_name": name, **size, **record} for i, name in enumerate(images)],
        "annotations": [
            {"image_id": i, "category_id": ids[name], "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for i in range(len(images))
            for name, (x0, y0, x1, y1) in cells
        ],
    }


def coco(path, images=("a.jpg",), cells=CELLS, **record):
    for name in images:
        if not (path.parent / name).exists():
            photo(path.parent / name)
    return write(path, json.dumps(coco_document(images, cells, **record)))


def yolo_rows(cells=CELLS):
    return "".join(
        f"{NAMES.index(name)} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} "
        f"{(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}\n"
        for name, (x0, y0, x1, y1) in cells
    )


def voc_text(cells=CELLS, size=(WIDTH, HEIGHT), filename="a.jpg"):
    objects = "".join(
        f"<object><name>{name}</name><difficult>0</difficult><bndbox><xmin>{x0}</xmin>"
        f"<ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, (x0, y0, x1, y1) in cells
    )
    return (
        f"<annotation><filename>{filename}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"
    )


def nlm_text(cells=CELLS, size=(WIDTH, HEIGHT)):
    rows = [f"{len(cells)},{size[0]},{size[1]}"]
    for index, (name, (x0, y0, x1, y1)) in enumerate(cells, 1):
        shape = f"Polygon,3,{x0},{y0},{x1},{y0},{x1},{y1}" if x1 > x0 else f"Point,1,{x0},{y0}"
        rows.append(f"1-{index},{name},No_Comment,{shape}")
    return "\n".join(rows) + "\n"


def cells_of(field):
    return [(tuple(round(v, 3) for v in cell.box), cell.label, cell.stage) for cell in field.cells]
