"""Updates the starter on one site alone, and shows what becomes of the others.

    python -m benchmarks.retention DATA/sites/lahore-magenta DATA/sites/bbbc-blue ...

It reads each site's train.json, and scores the patients that the starter held out for validation.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.held_out import split
from continual.method import candidates
from continual.method.recalibration import rate_to_match
from continual.method.scoring import score
from continual.method.strategies import Plan
from continual.method.tallies import Tally
from continual.method.update import update
from diagnosis.training.labels.fields import LabelledField
from diagnosis.vision.bundle import STARTER, Bundle
from diagnosis.vision.pipeline import Analyser


def measure(bundle: Bundle, sites: dict[str, list[LabelledField]]) -> list[Tally]:
    analyser, tallies = Analyser(bundle, torch.get_num_threads()), []
    for name, fields in sites.items():
        tally = sum((score(analyser, field) for field in fields), Tally())
        print(
            f"{bundle.name} on {name}: found {tally.found} of {tally.sensitivity.total}, "
            f"{tally.false_alarms} false alarms in {tally.false_alarm_rate.total}",
            flush=True,
        )
        tallies.append(tally)
    return tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="+", type=Path, help="the first is learnt")
    parser.add_argument("--retention", type=float, default=1)
    parser.add_argument("--steps", type=int, default=Plan.steps)
    options = parser.parse_args()
    starter = Bundle.open(STARTER)
    splits = {site.name: split(site / "train.json") for site in options.sites}
    validation = {name: held_out for name, (_, held_out) in splits.items()}
    new, own_validation = splits[options.sites[0].name]
    before = measure(starter, validation)[0]
    plan, started = Plan(retention=options.retention, steps=options.steps), time.monotonic()
    with tempfile.TemporaryDirectory() as work:
        updated = candidates.seal(
            update(starter, new, [], plan, Path(work)),
            Path(work) / "bundle",
            "updated",
            starter.design,
            card="",
            calibration=starter.calibration,
            validation=[own_validation],
            false_alarm_rate=rate_to_match(before.false_alarm_rate.value),
        )
        print(f"The update took {time.monotonic() - started:.0f} s.")
        measure(updated, validation)


if __name__ == "__main__":
    main()
