"""Draws trophozoites, schizonts and gametocytes, and the white cells that resemble them.

Public sets hold few well-stained late stages and almost no crescents. White cells are drawn with
the same textures and colours, so that a drawn look does not tell the class.
"""

import cv2
import numpy as np

from diagnosis.training.synthesis.shapes import (
    SIDE,
    Palette,
    X,
    Y,
    as_sprite,
    blob,
    curved_axes,
    grains,
    heading,
    noise,
    tinted,
)
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import cut_square
from diagnosis.vision.crops import CELL
from diagnosis.vision.lighting import WHITE


def draw_late_stage(rng: np.random.Generator, host: Pixels) -> tuple[Pixels, str]:
    """A real red cell with a drawn parasite in it, and the parasite's stage."""
    height, width = host.shape[:2]
    canvas = cut_square(host, width / 2, height / 2, SIDE, SIDE, WHITE)
    haemoglobin = np.log(WHITE / canvas.clip(1)).astype(np.float32)
    radius, palette = min(height, width) / 2.15, Palette.random(rng)
    stage, draw = (
        ("trophozoite", _compact_trophozoite),
        ("trophozoite", _amoeboid_trophozoite),
        ("trophozoite", _band_trophozoite),
        ("schizont", _schizont),
        ("gametocyte", _round_gametocyte),
    )[rng.choice(5, p=(0.27, 0.22, 0.06, 0.25, 0.2))]
    body, stain = draw(rng, radius, palette)
    cell = blob(rng, radius, roughness=0.02)
    # The parasite digests the haemoglobin where it lies, and a large one pales the whole cell.
    density = haemoglobin * (1 - rng.uniform(0.3, 1) * body[..., None]) * rng.uniform(0.45, 1.1)
    if radius > CELL / 2 and rng.random() < 0.6:
        schuffner_dots = grains(rng, cell * (1 - body), int(rng.integers(60, 260)), 0.8)
        density += tinted(schuffner_dots * rng.uniform(0.1, 0.4), palette.chromatin)
    return as_sprite(rng, density + stain * cell[..., None] * rng.uniform(0.75, 1.5)), stage


def draw_small_trophozoite(rng: np.random.Generator) -> Pixels:
    """A compact trophozoite without its cell."""
    _, stain = _compact_trophozoite(rng, CELL * 0.36, Palette.random(rng))
    return as_sprite(rng, stain * rng.uniform(0.8, 1.6))


def draw_crescent(rng: np.random.Generator, cell_colour: Array) -> Pixels:
    """A gametocyte of P. falciparum, with its chromatin and pigment gathered in the middle."""
    palette = Palette.random(rng)
    length, width = CELL * rng.uniform(1.05, 1.8), CELL * rng.uniform(0.3, 0.55)
    along, across = curved_axes(rng, length)
    bluntness = rng.uniform(1.8, 4)
    reach = np.abs(2 * along / length) ** bluntness + (2 * across / width) ** 2
    body = ((1 + 0.06 * noise(rng, 10) - reach) * 4).clip(0, 1)
    offset, spread = rng.normal(0, length / 14), length * rng.uniform(0.08, 0.2)
    middle = body * np.exp(-(((along - offset) / spread) ** 2) / 2)
    density = _cytoplasm(rng, body, palette) * rng.uniform(0.8, 1.7)
    density += tinted(middle * rng.uniform(0.1, 0.9) * (1 + 0.2 * noise(rng, 4)), palette.chromatin)
    density += _pigment(rng, middle**1.5, palette, int(rng.integers(10, 40)))
    if rng.random() < 0.5:
        # What is left of the red cell is a pale rim, or a bib across the hollow side.
        bib = np.hypot(X / (0.4 * length), (Y - width * rng.uniform(0, 0.5)) / (width * 0.8))
        remains = np.maximum(((1 - bib) * 6).clip(0, 1), ((1.5 - reach) * 3).clip(0, 1))
        density += tinted(remains * (1 - body) * rng.uniform(0.1, 0.7), cell_colour)
    return as_sprite(rng, density)


def draw_white_cell(rng: np.random.Generator) -> Pixels:
    """A lymphocyte, a monocyte or a granulocyte: a large nucleus, and no pigment."""
    palette, kind = Palette.random(rng), rng.random()
    radius = CELL * (rng.uniform(0.48, 0.7) if kind < 0.45 else rng.uniform(0.65, 0.88))
    body = blob(rng, radius, roughness=0.04)
    density = _cytoplasm(rng, body, palette) * rng.uniform(0.25, 0.8)
    if kind < 0.45:
        nucleus = blob(rng, radius * rng.uniform(0.72, 0.95), heading(rng, radius * 0.12), 0.04)
    elif kind < 0.6:
        notch = blob(rng, radius * 0.35, heading(rng, radius * 0.65))
        nucleus = blob(rng, radius * 0.72) * (1 - notch)
    else:
        angles = rng.uniform(0, 7) + np.cumsum(rng.uniform(0.7, 1.5, rng.integers(2, 6)))
        places = radius * 0.45 * np.column_stack([np.cos(angles), np.sin(angles)])
        nucleus = np.max([blob(rng, radius * rng.uniform(0.24, 0.36), at) for at in places], 0)
        granules = grains(rng, body, int(rng.integers(80, 400)), rng.uniform(0.7, 1.1))
        density += tinted(granules * body * rng.uniform(0.05, 0.35), palette.chromatin)
    texture = 1 + rng.uniform(0.04, 0.16) * noise(rng, rng.uniform(3, 7))
    colour = palette.chromatin + (palette.cytoplasm - palette.chromatin) * rng.uniform(0, 0.7)
    density += tinted(nucleus * body * texture * rng.uniform(0.7, 1.9), colour)
    return as_sprite(rng, density)


def _compact_trophozoite(
    rng: np.random.Generator, radius: float, palette: Palette
) -> tuple[Array, Array]:
    size = radius * rng.uniform(0.3, 0.75)
    at = heading(rng, (radius - size) * rng.uniform(0, 1))
    body = blob(rng, size, at, rng.uniform(0.08, 0.22))
    vacuole = blob(rng, size * rng.uniform(0.3, 0.65), at + heading(rng, size * 0.3))
    filled = body * (1 - vacuole * rng.choice((0, 0.5, 0.9)))
    chromatin = blob(rng, rng.uniform(2, 4.2), at + heading(rng, size * 0.6), 0.2)
    stain = _cytoplasm(rng, filled, palette) * 1.2 + _chromatin(rng, chromatin, palette)
    return body, stain + _pigment_anywhere(rng, filled, palette)


def _amoeboid_trophozoite(
    rng: np.random.Generator, radius: float, palette: Palette
) -> tuple[Array, Array]:
    reach = blob(rng, radius * rng.uniform(0.6, 0.92), heading(rng, radius * 0.1), 0.15)
    body = reach * ((noise(rng, rng.uniform(6, 12)) + rng.uniform(0.2, 1)) * 1.5).clip(0, 1)
    chromatin = blob(rng, rng.uniform(2.3, 4.5), heading(rng, radius * rng.uniform(0, 0.6)), 0.25)
    stain = _cytoplasm(rng, body, palette) + _chromatin(rng, chromatin, palette)
    return body, stain + _pigment(rng, body, palette, int(rng.integers(0, 30))) * 0.7


def _band_trophozoite(
    rng: np.random.Generator, radius: float, palette: Palette
) -> tuple[Array, Array]:
    half = radius * rng.uniform(0.18, 0.45)
    across = Y - rng.normal(0, 2) + 1.3 * noise(rng, 10)
    body = ((half - np.abs(across)) / 1.5).clip(0, 1) * blob(rng, radius * 0.95)
    chromatin = body * np.exp(-((across - half * 0.6) ** 2) / 8 - (X / (radius * 0.5)) ** 2)
    stain = _cytoplasm(rng, body, palette) + _chromatin(rng, chromatin, palette)
    return body, stain + _pigment(rng, body, palette, int(rng.integers(8, 35)))


def _schizont(rng: np.random.Generator, radius: float, palette: Palette) -> tuple[Array, Array]:
    size = radius * rng.uniform(0.62, 1)
    centre = heading(rng, (radius - size) * 0.8)
    body = blob(rng, size, centre)
    clump = blob(rng, rng.uniform(2.5, 6), centre + heading(rng, size * rng.uniform(0, 0.5)), 0.3)
    nucleus, nuclei = rng.uniform(1.8, 3.4), np.zeros((SIDE, SIDE), np.float32)
    places: list[Array] = []
    for _ in range(rng.integers(8, 60)):
        at = centre + heading(rng, (size - nucleus) * np.sqrt(rng.uniform(0.1, 1)))
        if len(places) < 26 and all(np.hypot(*(at - other)) > 2.2 * nucleus for other in places):
            places.append(at)
            nuclei = np.maximum(nuclei, blob(rng, nucleus, at, 0.15) * rng.uniform(0.7, 1))
    stain = _cytoplasm(rng, body, palette) * rng.uniform(0.3, 1.1)
    stain += _chromatin(rng, nuclei * (1 - clump), palette)
    stain += tinted(clump * rng.uniform(0.4, 1.5) * (1 + 0.25 * noise(rng, 2)), palette.pigment)
    return body, stain


def _round_gametocyte(
    rng: np.random.Generator, radius: float, palette: Palette
) -> tuple[Array, Array]:
    size = radius * rng.uniform(0.75, 1)
    body = blob(rng, size, heading(rng, (radius - size) * 0.8), 0.06)
    nucleus = blob(rng, size * rng.uniform(0.2, 0.45), heading(rng, size * rng.uniform(0.2, 0.7)))
    nucleus = cv2.GaussianBlur(nucleus, (0, 0), rng.uniform(0.6, 2)) * body
    stain = _cytoplasm(rng, body * (1 - 0.6 * nucleus), palette) * rng.uniform(0.8, 1.4)
    stain += _chromatin(rng, nucleus, palette) * rng.uniform(0.4, 0.9)
    return body, stain + _pigment(rng, body * (1 - nucleus), palette, int(rng.integers(25, 90)))


def _cytoplasm(rng: np.random.Generator, body: Array, palette: Palette) -> Array:
    texture = 1 + rng.uniform(0.08, 0.25) * noise(rng, 3) + rng.uniform(0.05, 0.2) * noise(rng, 8)
    return tinted(body * texture * rng.uniform(0.4, 1), palette.cytoplasm)


def _chromatin(rng: np.random.Generator, mask: Array, palette: Palette) -> Array:
    return tinted(mask * rng.uniform(0.5, 1.3), palette.chromatin)


def _pigment(rng: np.random.Generator, where: Array, palette: Palette, count: int) -> Array:
    scattered = grains(rng, where, count, rng.uniform(0.7, 1.3))
    return tinted(scattered.clip(0, 2) * rng.uniform(0.3, 1), palette.pigment)


def _pigment_anywhere(rng: np.random.Generator, body: Array, palette: Palette) -> Array:
    """Scattered, or in the one clump that is typical of P. falciparum."""
    if rng.random() < 0.5:
        return _pigment(rng, body, palette, int(rng.integers(0, 25)))
    clump = grains(rng, body**4, 1, rng.uniform(1.5, 3)) * rng.uniform(1, 2.8)
    return tinted(clump.clip(0, 1.6), palette.pigment)
