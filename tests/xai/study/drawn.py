"""Class folders of drawn cells, so plain that a tiny network learns them in a few steps."""

import cv2
import numpy as np
from PIL import Image


def draw_cell(rng, infected):
    pixels = np.zeros((48, 48, 3), np.uint8)
    cv2.circle(pixels, (24, 24), 23, (rng.integers(-8, 8, 3) + (205, 150, 160)).tolist(), -1)
    if infected:
        cv2.circle(pixels, rng.integers(15, 33, 2).tolist(), 7, (90, 20, 130), -1)
    return pixels


def write_cells(folder, patients, each=3, seed=0):
    """Each patient gets `each` cells of both classes."""
    rng = np.random.default_rng(seed)
    for infected, name in enumerate(("Uninfected", "Parasitized")):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for patient in patients:
            for number in range(each):
                path = folder / name / f"{patient}_cell_{infected}{number}.png"
                Image.fromarray(draw_cell(rng, infected)).save(path)
    return folder
