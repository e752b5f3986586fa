"""Times the first result of `smearlab analyse`, and synthetic fields of ever more cells.

python -m benchmarks.latency PHOTO
"""

import argparse
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.images import encode
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.synthetic import draw_field

ROUNDS = 5
COUNTS = (200, 400, 800, 1500, 3000)


def first_result(photo: Path) -> float:
    command = [Path(sys.executable).with_name("smearlab"), "analyse", "--json", photo]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if not (process.stdout and b'"red_cells"' in process.stdout.readline()):
            raise SystemExit(f"{photo} gave no result.")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    photo = parser.parse_args().photo
    print(f"First result: {statistics.median(first_result(photo) for _ in range(ROUNDS)):.2f} s")
    analyser = Analyser(Bundle.open(STARTER))
    for count in COUNTS:
        data = encode(draw_field(0, red_cells=count, infected=count // 20, cell_size=48).pixels)
        found = analyser.analyse_file(data).red_cells
        times = timeit.repeat(partial(analyser.analyse_file, data), number=1, repeat=ROUNDS)
        milliseconds = statistics.median(times) * 1000
        print(f"{found} cells: {milliseconds:.0f} ms, {milliseconds / found:.2f} ms a cell")


if __name__ == "__main__":
    main()
