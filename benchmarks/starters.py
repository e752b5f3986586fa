"""The starters' figures that `smearlab evaluate` cannot give, since they rest on no labelled boxes.

    python -m benchmarks.starters DATA [THIN_BUNDLE THICK_BUNDLE]

The film of every photo is told from the picture.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.reading import read_fields
from diagnosis.training.metrics.pairing import match
from diagnosis.training.thick.scenes import evenly_lit_scene
from diagnosis.training.thick.seeding import ThickSupplies, crowd_scene
from diagnosis.vision.analysis import INFECTED, THICK, THIN, Analysis
from diagnosis.vision.bundle import STARTERS, Bundle
from diagnosis.vision.film_classification import observe_any
from diagnosis.vision.images import decode, encode
from diagnosis.vision.pipeline import Analyser

CROWDS, FIELDS_A_CROWD = (100, 500, 1000), 10


class Starters:
    def __init__(self, data: Path, folders: list[Path]) -> None:
        self.data, bundles = data, map(Bundle.open, folders)
        self.analysers = {bundle.film: Analyser(bundle) for bundle in bundles}

    def analyse(self, photo: bytes) -> Analysis:
        analyser, picture, seen = observe_any(photo, self.analysers.__getitem__)
        return analyser.decide(picture, seen)

    def healthy_patients(self) -> None:
        """Only in a patient with no malaria is a false alarm surely false."""
        patients = defaultdict(list)
        for field in read_fields(self.data / "phone-patients/test.json"):
            patients[field.patient].append(field)
        print_heading(["Patient with no parasite marked", "Red cells", "Suspects"])
        for patient, fields in patients.items():
            if not any(field.cells for field in fields):
                found = [self.analyse(field.image.read_bytes()) for field in fields]
                print_row(
                    [patient, sum(a.red_cells for a in found), sum(a.infected for a in found)]
                )

    def folders(self) -> None:
        print_heading(["Folder", "Photos", "Told as that film", "With a suspect", "Suspects"])
        films = {"teaching/thin": THIN, "teaching/thick": THICK, "thick/negative": THICK}
        for name, film in films.items():
            found = [self.analyse(path.read_bytes()) for path in (self.data / name).glob("*.webp")]
            told, suspects = sum(a.film == film for a in found), [a.infected for a in found]
            print_row([name, len(found), told, np.count_nonzero(suspects), sum(suspects)])

    def crowds(self) -> None:
        """Test fields, composed with their own set's parasites."""
        print_heading(["Composed from", "Parasites a field", "Fields", "Told as thick", "Found"])
        rng = np.random.default_rng(0)
        for name in ("rwanda", "lacuna-2"):
            fields = read_fields(self.data / "thick" / name / "test.json")
            scenes = [evenly_lit_scene(decode(f.image.read_bytes()), f.cells) for f in fields]
            supplies = ThickSupplies.of(scenes, [])
            for count in CROWDS:
                thick = found = laid = 0
                for index in rng.choice(len(scenes), FIELDS_A_CROWD, replace=False):
                    scene = crowd_scene(rng, scenes[index], supplies, count)
                    analysis = self.analyse(encode(scene.pixels))
                    suspects = [cell.box for cell in analysis.cells if cell.label == INFECTED]
                    parasites = scene.boxes[scene.where(INFECTED)]
                    thick, laid = thick + (analysis.film == THICK), laid + len(parasites)
                    found += match(parasites, np.reshape(suspects, (-1, 4))).sum()
                share = f"{found / laid:.0%}"
                print_row([name, laid // FIELDS_A_CROWD, FIELDS_A_CROWD, thick, share])


if __name__ == "__main__":
    data, *bundles = map(Path, sys.argv[1:])
    starters = Starters(data, bundles or list(STARTERS.values()))
    starters.healthy_patients()
    starters.folders()
    starters.crowds()
