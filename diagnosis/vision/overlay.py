"""Draws an analysis over its picture."""

import cv2

from diagnosis.vision.analysis import INFECTED, UNINFECTED, Analysis
from diagnosis.vision.arrays import Pixels
from diagnosis.vision.images import Picture

COLOURS = {INFECTED: (200, 20, 20), UNINFECTED: (0, 130, 110)}
OTHER = (30, 70, 200)


def draw_overlay(picture: Picture, analysis: Analysis) -> Pixels:
    """Infected cells get a heavy box and their probability, so colour is not the only signal."""
    pixels = picture.pixels.copy()
    for cell in sorted(analysis.cells, key=lambda cell: cell.p_infected):
        x0, y0, x1, y1 = (round(value * picture.scale) for value in cell.box)
        colour, line = COLOURS.get(cell.label, OTHER), max((x1 - x0) // 50, 1)
        cv2.rectangle(
            pixels, (x0, y0), (x1, y1), colour, line * (3 if cell.label == INFECTED else 1)
        )
        if cell.label != UNINFECTED:
            text = (
                f"{cell.p_infected:.0%}" if cell.label == INFECTED else cell.label.replace("_", " ")
            )
            size = max((x1 - x0) / 90, 0.4)
            origin = (x0, max(y0 - 4 * line, round(24 * size)))
            cv2.putText(
                pixels, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, colour, line, cv2.LINE_AA
            )
    return pixels
