"""Runs `smearlab evaluate --reference` on a COCO set whose images name a patient and a diagnosis.

    python -m benchmarks.patients DATA/phone-patients/test.json [--patient C4 ...]

An infected patient with no parasite in their photos cannot be found, and is left out. The reference
has no densities, since nobody counted these slides.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--patient", nargs="+", help="only these")
    options, passed_on = parser.parse_known_args()
    labels = json.loads(options.labels.read_text())
    with_parasites = {each["image_id"] for each in labels["annotations"]}
    outcomes = {}
    with tempfile.TemporaryDirectory() as scratch:
        for image in labels["images"]:
            patient = image["patient"]
            if options.patient and patient not in options.patient:
                continue
            (folder := Path(scratch, patient)).mkdir(exist_ok=True)
            shutil.copy(options.labels.parent / "images" / Path(image["file_name"]).name, folder)
            if image["diagnosis"] == "negative":
                outcomes[patient] = "none_seen"
            elif image["id"] in with_parasites:
                outcomes[patient] = "positive"
        rows = [("slide", "outcome"), *sorted(outcomes.items())]
        (listed := Path(scratch, "reference.csv")).write_text("\n".join(map(",".join, rows)))
        command = ["evaluate", scratch, "--reference", str(listed), *passed_on]
        subprocess.run([sys.executable, "manage.py", *command], check=True)


if __name__ == "__main__":
    main()
