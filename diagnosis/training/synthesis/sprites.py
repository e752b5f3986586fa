"""Cells, parasites and platelets lifted out of real images, to be laid into other scenes.

A sprite is a raster on a WHITE ground. Light passes through stained things in turn, so laying
one down is a multiplication, and needs no mask.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.training.data.scenes import Scene
from diagnosis.training.data.single_cells import SingleCell
from diagnosis.training.labels.fields import UNSURE
from diagnosis.training.synthesis.edge_rings import lift_edge_rings
from diagnosis.vision.analysis import ARTEFACT, INFECTED, UNINFECTED, WHITE_CELL
from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.boxes import centres, cut_square, resize
from diagnosis.vision.crops import (
    CELL,
    cutout_mask,
    flatten_cutout,
    guess_background,
    single_cell_crop,
)
from diagnosis.vision.lighting import WHITE

# Ragged outlines come from the tool that cut the cells out, and are not seen in fields.
LEAST_SOLIDITY = 0.9
# How much darker than its cell, in green optical density, a parasite is once it is blurred.
# The blur takes away a mere dot of stain, which healthy cells have too.
LEAST_PARASITE_DENSITY = 0.35
# The same for a sharp image, in which a thin ring is still plain.
LEAST_SHARP_PARASITE_DENSITY = 0.2
# In pixels: the side of a small parasite's sprite, and the limits of a platelet's area.
PARASITE_SIDE = 32
PLATELET_AREAS = (40, 330)


@dataclass(frozen=True)
class Donor:
    """One patient's cells, which share a stain."""

    infected: list[Pixels]
    uninfected: list[Pixels]
    parasites: list[Pixels]


@dataclass(frozen=True)
class Specimen:
    """A real object, with the optical density of the red cells in the field that it comes from."""

    sprite: Pixels
    cell_colour: Array
    stage: str = ""


@dataclass(frozen=True)
class Supplies:
    """Real objects from every lab, to be put into every other lab's fields."""

    # Small parasites without their cell: a list from cut-outs, and one from sharper images.
    parasites: list[list[Pixels]]
    infected_cells: list[Specimen]
    # The infected cells that their parasite fills.
    dark_parasites: list[Specimen]
    healthy_cells: list[Specimen]
    white_cells: list[Specimen]
    platelets: list[Specimen]
    edge_rings: list[Pixels]

    def parasite(self, rng: np.random.Generator) -> Pixels:
        weights = np.sqrt([len(each) for each in self.parasites])
        chosen = self.parasites[rng.choice(len(weights), p=weights / weights.sum())]
        return chosen[rng.integers(len(chosen))]


def gather_supplies(scenes: list[Scene], donors: list[Donor], cells: list[SingleCell]) -> Supplies:
    """`cells` are single-cell images. Those cut out on black are read from `donors`."""
    # A parasite that only its cell's size or pallor betrays would not show in another lab.
    infected = [each for each in lift_objects(scenes, INFECTED) if _excess(each).max() > 0.3]
    images = (cell.pixels() for cell in cells if cell.infected)
    sharp = (
        _lift_from_crop(single_cell_crop(each)) for each in images if cutout_mask(each) is None
    )
    parasites = (
        [parasite for donor in donors for parasite in donor.parasites],
        [parasite for parasite in sharp if parasite is not None],
    )
    return Supplies(
        [each for each in parasites if each],
        infected,
        [each for each in infected if (_excess(each).max(2) > 0.35).mean() > 0.3],
        [each for scene in scenes for each in lift_objects([scene], UNINFECTED, 2)],
        [each for each in lift_objects(scenes, WHITE_CELL) if _excess(each).max() > 0.3],
        lift_objects(scenes, ARTEFACT) + [each for scene in scenes for each in _platelets(scene)],
        lift_edge_rings(scenes),
    )


def make_donor(cells: list[SingleCell]) -> Donor:
    images = [(cell, cell.pixels()) for cell in cells]
    masked = [(cell, pixels, cutout_mask(pixels)) for cell, pixels in images]
    whole = [(c, p, m) for c, p, m in masked if m is not None and _solidity(m) > LEAST_SOLIDITY]
    donor = Donor([], [], [])
    plain = [(pixels, mask) for cell, pixels, mask in whole if not cell.infected][:60]
    if len(plain) < 10:
        return donor
    background, density = guess_background(plain)
    scale = CELL / np.median([cv2.boundingRect(mask)[2:] for _, mask in plain]) * 1.04
    for cell, pixels, mask in whole:
        size = round(pixels.shape[1] * scale), round(pixels.shape[0] * scale)
        sprite = resize(flatten_cutout(pixels, mask, background, density), *size)
        if not cell.infected:
            donor.uninfected.append(sprite)
        # Some cells filed as infected hold nothing at all. They are left out.
        elif (
            parasite := _lift_parasite(sprite, cv2.resize(mask, size), LEAST_PARASITE_DENSITY)
        ) is not None:
            donor.infected.append(sprite)
            donor.parasites.append(parasite)
    return donor


def lift_objects(scenes: list[Scene], label: str, most: int | None = None) -> list[Specimen]:
    """Each scene's whole objects with this label, or the first `most` of them."""
    specimens = []
    for scene in scenes:
        (x0, y0, x1, y1), (height, width) = scene.boxes.T, scene.pixels.shape[:2]
        whole = np.min([x0, y0, width - x1, height - y1], axis=0) >= 2
        chosen = (scene.labels == label) & whole & (np.minimum(x1 - x0, y1 - y0) >= 6)
        specimens += [
            Specimen(lift_oval(scene.pixels, box), scene.cell_colour, str(stage))
            for box, stage in zip(scene.boxes[chosen][:most], scene.stages[chosen], strict=False)
        ]
    return specimens


def lift_oval(pixels: Pixels, box: Array) -> Pixels:
    """What the box holds, faded out to an oval."""
    x0, y0, x1, y1 = box.round().astype(int)
    patch = pixels[y0:y1, x0:x1].astype(float)
    return np.asarray(WHITE + (patch - WHITE) * oval(*patch.shape[:2]), np.uint8)


def oval(height: int, width: int) -> Array:
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return np.asarray(((1.04 - np.hypot(x, y)) / 0.1).clip(0, 1)[..., None])


def turn(
    rng: np.random.Generator, sprite: Pixels, scale: float = 1.0, strength: float = 1.0
) -> Pixels:
    """The sprite at a random angle, trimmed to what is stained."""
    height, width = sprite.shape[:2]
    side = int(np.hypot(height, width) * scale) + 2
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), scale)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    turned = cv2.warpAffine(
        sprite, matrix, (side, side), flags=cv2.INTER_CUBIC, borderValue=(WHITE,) * 3
    )
    x, y, width, height = cv2.boundingRect((turned[..., 1] < WHITE - 10).astype(np.uint8))
    trimmed = turned[y : y + height, x : x + width] if width else turned
    return cv2.addWeighted(trimmed, strength, trimmed, 0, WHITE * (1 - strength))


def lay(ground: Pixels, sprite: Pixels, x: float, y: float, cover: float = 0.0) -> Array:
    """Lay a sprite centred on x, y and give its box. At `cover` 1, overlaps are no darker."""
    height, width = sprite.shape[:2]
    left, top = round(x - width / 2), round(y - height / 2)
    under = ground[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if under.size:
        part = sprite[max(-top, 0) :, max(-left, 0) :][: under.shape[0], : under.shape[1]]
        through = cv2.multiply(under, part, scale=1 / WHITE)
        darker = np.where(under < WHITE, np.minimum(under, part), through)
        under[:] = cv2.addWeighted(through, 1 - cover, darker, cover, 0)
    return np.array([left, top, left + width, top + height], float)


def _solidity(mask: Array) -> float:
    return float(mask.sum() / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask))), 1))


def _lift_parasite(sprite: Pixels, mask: Array, least_density: float) -> Pixels | None:
    """What is darker than the cell's own colour, centred on the darkest part."""
    inside = cv2.erode(mask, np.ones((3, 3), np.uint8), borderValue=0) > 0
    if not inside.any():
        return None
    ratio = sprite / np.median(sprite[inside], axis=0).clip(1)
    excess = -np.log(ratio[..., 1].clip(0.02)) * inside
    if cv2.GaussianBlur(excess, (0, 0), 2).max() < least_density:
        return None
    marked = (excess > max(least_density / 3, excess.max() * 0.2)).astype(np.uint8)
    marked = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    opacity = cv2.GaussianBlur(cv2.dilate(marked, np.ones((3, 3))).astype(np.float32), (0, 0), 1.2)
    lifted = WHITE * (1 + (ratio.clip(max=1.04) - 1) * (opacity * inside)[..., None])
    y, x = np.unravel_index(excess.argmax(), excess.shape)
    return cut_square(
        lifted.clip(0, 255).astype(np.uint8),
        float(x),
        float(y),
        PARASITE_SIDE,
        PARASITE_SIDE,
        WHITE,
    )


def _lift_from_crop(flat: Pixels) -> Pixels | None:
    """The parasite of the cell in the middle of a flattened image, if it is small and plain."""
    y, x = np.ogrid[: flat.shape[0], : flat.shape[1]]
    near = np.hypot(y - flat.shape[0] / 2, x - flat.shape[1] / 2) < 0.46 * CELL
    mask = (near & (flat[..., 1] < 0.9 * WHITE)).astype(np.uint8)
    parasite = _lift_parasite(flat, mask, LEAST_SHARP_PARASITE_DENSITY)
    if parasite is None or (parasite[..., 1] < 0.85 * WHITE).mean() > 0.35:
        return None
    return parasite


def _excess(specimen: Specimen) -> Array:
    """How much darker than a red cell each part is, in optical density."""
    density = np.log(WHITE / specimen.sprite.clip(1)) - specimen.cell_colour
    return cv2.GaussianBlur(density, (0, 0), 2)


def _platelets(scene: Scene, most: int = 3) -> list[Specimen]:
    """Small, deeply stained objects that touch no cell: platelets, and the lab's own dirt."""
    stained = (scene.pixels[..., 1] < 0.86 * WHITE).astype(np.uint8)
    _, parts, stats, middles = cv2.connectedComponentsWithStats(stained)
    areas, found = stats[:, cv2.CC_STAT_AREA], []
    parasites = centres(scene.boxes[scene.where(INFECTED, UNSURE)])
    for index in np.flatnonzero((areas > PLATELET_AREAS[0]) & (areas < PLATELET_AREAS[1])):
        (x, y), (left, top, width, height) = middles[index], stats[index, :4]
        clear = min(left, top, parts.shape[1] - left - width, parts.shape[0] - top - height) > 3
        if clear and max(width, height) < 26 and (np.hypot(*(parasites - (x, y)).T) > CELL).all():
            sprite = lift_oval(
                scene.pixels, np.array([left - 2, top - 2, left + width + 2, top + height + 2])
            )
            if sprite[..., 1].min() < 0.55 * WHITE:
                found.append(Specimen(sprite, scene.cell_colour))
        if len(found) == most:
            break
    return found
