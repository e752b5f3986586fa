import subprocess
import sys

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
