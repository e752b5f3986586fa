import cv2
import numpy as np

from diagnosis.training.data.scenes import REAL, Scene
from diagnosis.training.synthesis.compose import seed_scene
from diagnosis.training.synthesis.rings import draw_ring
from diagnosis.vision.analysis import INFECTED, UNINFECTED
from diagnosis.vision.lighting import WHITE

DOT = cv2.circle(np.full((32, 32, 3), WHITE, np.uint8), (16, 16), 3, (120, 50, 130), -1)


def healthy_scene():
    """Cells in boxes that are far too loose, as some labellers leave them."""
    pixels = np.full((800, 800, 3), WHITE, np.uint8)
    middles = [(x, y) for x in range(50, 800, 100) for y in range(50, 800, 100)]
    for middle in middles:
        cv2.circle(pixels, middle, 22, (180, 140, 175), -1)
    boxes = np.tile(middles, 2) + (-42.0, -42, 42, 42)
    labels, stages = np.full(len(boxes), UNINFECTED, "U12"), np.full(len(boxes), "")
    return Scene(REAL, pixels, boxes, labels, stages, np.zeros((800, 800), np.uint8))


def test_a_drawn_ring_is_whole_and_shows_its_chromatin():
    for seed in range(200):
        ring = draw_ring(np.random.default_rng(seed))
        assert (ring[[0, -1]] == WHITE).all()
        assert (ring[:, [0, -1]] == WHITE).all()
        assert ring[..., 1].min() < 0.75 * WHITE


def test_exactly_the_cells_labelled_infected_get_parasites_and_on_the_cell_itself():
    scene, counts = healthy_scene(), []
    for seed in range(20):
        seeded = seed_scene(np.random.default_rng(seed), scene, [DOT])
        darkened = seeded.pixels[..., 1] < 0.85 * scene.pixels[..., 1]
        on_cells = darkened & (scene.pixels[..., 1] < WHITE)
        for (x0, y0, x1, y1), label in zip(scene.boxes.astype(int), seeded.labels, strict=True):
            inside, anywhere = on_cells[y0:y1, x0:x1], darkened[y0:y1, x0:x1]
            assert anywhere.any() == (label == INFECTED)
            if label == INFECTED:
                assert inside.sum() > anywhere.sum() / 3
                counts.append(cv2.connectedComponents(anywhere.astype(np.uint8))[0] - 1)
    assert {1, 2, 3} <= set(counts)
