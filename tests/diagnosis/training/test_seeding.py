import cv2
import numpy as np

from diagnosis.training.data.scenes import REAL, Scene
from diagnosis.training.synthesis.late_stages import draw_crescent
from diagnosis.training.synthesis.rings import draw_ring
from diagnosis.training.synthesis.seeding import seed_scene
from diagnosis.training.synthesis.sprites import Supplies
from diagnosis.vision.analysis import INFECTED, STAGES, UNINFECTED, WHITE_CELL
from diagnosis.vision.lighting import WHITE

DOT = cv2.circle(np.full((32, 32, 3), WHITE, np.uint8), (16, 16), 3, (120, 50, 130), -1)


def healthy_scene():
    pixels = np.full((800, 800, 3), WHITE, np.uint8)
    middles = [(x, y) for x in range(50, 800, 100) for y in range(50, 800, 100)]
    for middle in middles:
        cv2.circle(pixels, middle, 22, (180, 140, 175), -1)
    boxes = np.tile(middles, 2) + (-23.0, -23, 23, 23)
    labels, stages = np.full(len(boxes), UNINFECTED, "U12"), np.full(len(boxes), "", "U12")
    return Scene(REAL, pixels, boxes, labels, stages, np.zeros((800, 800), np.uint8))


def test_a_drawn_ring_is_whole_and_shows_its_chromatin():
    for seed in range(200):
        ring = draw_ring(np.random.default_rng(seed))
        assert (ring[[0, -1]] == WHITE).all()
        assert (ring[:, [0, -1]] == WHITE).all()
        assert ring[..., 1].min() < 0.75 * WHITE


def test_a_drawn_crescent_is_long_and_whole():
    for seed in range(50):
        green = draw_crescent(np.random.default_rng(seed), np.zeros(3))[..., 1]
        _, _, width, height = cv2.boundingRect((green < 0.9 * WHITE).astype(np.uint8))
        assert 1.5 * height < width < len(green)


def test_only_altered_cells_change_and_each_infected_one_is_darkened():
    scene, supplies = healthy_scene(), Supplies([[DOT]], [], [], [], [], [], [DOT[4:-4, 4:-4]])
    labels, stages = set(), set()
    for seed in range(8):
        seeded = seed_scene(np.random.default_rng(seed), scene, supplies)
        ratio = (seeded.pixels / scene.pixels).min(2)
        for index, (x0, y0, x1, y1) in enumerate(scene.boxes.astype(int)):
            if not seeded.altered[index]:
                assert seeded.labels[index] == UNINFECTED
                assert (seeded.boxes[index] == scene.boxes[index]).all()
            elif seeded.labels[index] == INFECTED:
                assert ratio[y0:y1, x0:x1].min() < 0.85
        labels |= set(seeded.labels[seeded.altered])
        stages |= set(seeded.stages[seeded.labels == INFECTED])
    assert labels == {INFECTED, UNINFECTED, WHITE_CELL}
    assert stages == {"", *STAGES[1:]}
