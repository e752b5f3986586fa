import json
import os
import subprocess
import sys

import pytest

MANY_SIZES = """
import itertools, numpy, psutil
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.runtime import load_graphs

detector = load_graphs(Bundle.open(STARTER), threads=1).cells
for height, width in itertools.product(range(256, 0, -32), repeat=2):
    detector(numpy.ones((1, height, width, 3), numpy.uint8))
    print(psutil.Process().memory_info().rss // 10**6)
"""


def test_memory_does_not_grow_with_every_new_size_of_field():
    """In a process of its own, where no freed memory can hide the growth."""
    printed = subprocess.check_output([sys.executable, "-c", MANY_SIZES], text=True)
    megabytes = list(map(int, printed.split()))
    assert megabytes[-1] - megabytes[32] < 40


ANALYSE = """
import json
from diagnosis.vision.bundle import STARTERS, Bundle
from diagnosis.vision.images import Picture
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field

fields = draw_field(4, red_cells=40, infected=8), draw_thick_field(4, parasites=12)
for folder, field in zip(STARTERS.values(), fields):
    analysis = Analyser(Bundle.open(folder), 1).analyse(Picture.of(field.pixels))
    print(json.dumps([[cell.label, cell.p_infected] for cell in analysis.cells]))
"""


@pytest.mark.starter
def test_an_older_processor_makes_the_same_calls():
    def calls(instructions):
        settings = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
        printed = subprocess.check_output([sys.executable, "-c", ANALYSE], text=True, env=settings)
        return [cell for line in printed.splitlines() for cell in json.loads(line)]

    newest = calls("ALL")
    assert sum(label == "infected" for label, _ in newest) >= 18
    for older in ("AVX2", "AVX", "SSE41"):
        assert calls(older) == [[label, pytest.approx(p, abs=0.001)] for label, p in newest]
