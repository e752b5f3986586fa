"""Plays a reviewer through the real server, and scores the site's models after each slide.

    python -m benchmarks.learning DATA/new-labs/abbas [DATA/sites/lahore-pale ...]

Each folder is a site on one server, with train.json, test.json and images/. The sites work in turn,
and `smearlab learn` follows each one's last slide.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness.clients import Client
from benchmarks.harness.installation import wait_for
from benchmarks.harness.rig import Rig, rigged
from benchmarks.learning.lab import Reviewer, read_patients


def play(rig: Rig, options: argparse.Namespace) -> list[dict[str, Any]]:
    from benchmarks.learning.scoring import Scorer
    from continual import adapters
    from continual.models import RefitRequest, SitePolicy
    from labsite.models import Site

    rows, sites = [], {}
    for folder in options.labs:
        code = f"{folder.name}-{options.seed}" if options.seed else folder.name
        token = rig.add_person(f"reviewer-{code}", code, "admin")
        patients = list(read_patients(folder / "train.json").items())
        if options.seed:
            random.Random(options.seed).shuffle(patients)
        if options.hold_out:
            patients, held = patients[options.hold_out :], patients[: options.hold_out]
        else:
            held = list(read_patients(folder / "test.json").items())
        site = Site.objects.get(code=code)
        if options.retrain_after:
            SitePolicy.objects.create(site=site, fields_needed=options.retrain_after)
        scorer = Scorer(site.pk, options.film, [photo for _, photos in held for photo in photos])
        client = Client(rig.installation.url, token)
        reviewer = Reviewer(client, code, options.film, options.doubtful, options.error_rate)
        sites[site] = patients[: options.slides], scorer, reviewer

    def note(site: Site, slides: int, stage: str) -> None:
        rows.append({"site": site.code, "slides": slides, "after": stage, **sites[site][1].score()})
        print(_line(rows[-1]), flush=True)

    signed = dict.fromkeys(sites, 0)
    for site, (patients, _scorer, reviewer) in sites.items():
        note(site, 0, "start")
        for patient, photos in patients:
            reviewer.sign_slide(patient, photos)
            signed[site] += 1
            # A site with many patients lets a few requests gather, and so is never waited for.
            if signed[site] * adapters.GROWTH < 2:
                wait_for(lambda: not RefitRequest.objects.exists(), "the refit", 600)
            note(site, signed[site], "signing")
        if not options.no_retraining:
            command = [*rig.installation.command, "learn", "--site", site.code]
            subprocess.run(command, env=rig.installation.environment, check=True)
            for each in sites:
                note(each, signed[each], f"learn at {site.code}")
    return rows


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    found, alarms = figure.subplots(1, 2)
    for site in dict.fromkeys(row["site"] for row in rows):
        own = [row for row in rows if row["site"] == site]
        slides = [row["slides"] for row in own]
        shares = [100 * row["found"] / max(row["parasites"], 1) for row in own]
        found.plot(slides, shares, "o-", label=site)
        alarms.plot(slides, [row["false_alarms"] / row["fields"] for row in own], "o-")
    found.set(xlabel="Slides signed", ylabel="Parasites found (%)", ylim=(0, 100))
    alarms.set(xlabel="Slides signed", ylabel="False alarms a photo", ylim=(0, None))
    found.legend()
    figure.savefig(path)


def _line(row: dict[str, Any]) -> str:
    return (
        "{site}, {slides} slides, {after}: {found} of {parasites} parasites, {false_alarms} false "
        "alarms in {fields} photos and {healthy_cells} healthy red cells, or "
        "{false_alarms_at_first_finds} at the first sensitivity ({bundle}, {adapter})"
    ).format(**row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("labs", nargs="+", type=Path)
    add("--bundle", type=Path, help="a bundle that never saw these labs (default: the starter)")
    add("--film", choices=("thin", "thick"), default="thin")
    add("--slides", type=int, help="sign only this many at each site")
    add("--doubtful", type=int, default=24, help="doubtful cells decided on each slide")
    add("--error-rate", type=float, default=0, help="share of decisions that are wrong")
    add("--seed", type=int, default=0, help="shuffles the patients and their splits")
    add("--hold-out", type=int, default=0, help="score this many train patients, not test.json")
    add("--retrain-after", type=int, help="new photos that a run needs (default: a site's)")
    add("--no-retraining", action="store_true")
    add("--out", type=Path, default=Path("build/learning.json"), help="and a PNG beside it")
    add("--home", type=Path, help="an empty folder in which to keep the server's data")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        disk = options.home or Path(scratch)
        with rigged("embedded", disk, disk) as rig:
            from django.conf import settings

            settings.SMEARLAB_BUNDLE = str(options.bundle.resolve()) if options.bundle else ""
            rig.start(SMEARLAB_BUNDLE=settings.SMEARLAB_BUNDLE)
            rows = play(rig, options)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(json.dumps(rows, indent=1) + "\n")
    plot(rows, options.out.with_suffix(".png"))


if __name__ == "__main__":
    main()
