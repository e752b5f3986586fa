"""Carries a run out: train, recalibrate, score, and put the candidate to the gate.

Checkpoints, the sealed candidate and each score are kept as they come, so a killed run goes on.
"""

import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import torch
from django.db import InterfaceError, OperationalError

from continual import checked_fields, promotion, runs, scores
from continual.method import candidates, gate
from continual.method.recalibration import rate_to_match
from continual.method.scoring import score
from continual.method.strategies import Plan
from continual.method.tallies import Tally
from continual.method.update import update
from continual.models import Run, Score
from diagnosis.analysis import bundles
from diagnosis.models import BundlePin, Field, Patient, Slide
from diagnosis.training.labels.fields import LabelError, LabelledField
from diagnosis.vision.bundle import Bundle, BundleError
from diagnosis.vision.images import ImageError
from diagnosis.vision.pipeline import Analyser
from labsite.bucket import BucketError
from labsite.models import Site

logger = logging.getLogger(__name__)

HeldOut = dict[Site, list[Field]]
CARD = (Path(__file__).parent / "templates" / "continual" / "card.md").read_text("utf-8")


class Cancelled(Exception):
    pass


def carry_out(run: Run) -> None:
    this = runs.in_progress().filter(pk=run.pk)
    try:
        _Training(run).finish()
    except Cancelled:
        pass
    except (BucketError, InterfaceError, OperationalError):
        logger.exception("Run %d lost a server, and will be taken up again", run.pk)
        return
    except Exception as error:
        logger.exception("Run %d failed", run.pk)
        if isinstance(error, BundleError):
            runs.fail(this, Run.Failure.BUNDLE)
        elif isinstance(error, LabelError | ImageError | FileNotFoundError):
            runs.fail(this, Run.Failure.DATA)
        else:
            runs.fail(this, Run.Failure.ERROR)
    shutil.rmtree(runs.work_folder(), ignore_errors=True)


class _Training:
    def __init__(self, run: Run) -> None:
        self.run, self.plan = run, Plan(**run.plan)
        self.work = runs.work_folder() / f"run-{run.pk}"
        self.parent = bundles.open_version(run.parent)
        # A site that has had no slide can show no harm, and must not hold every run up.
        self.sites = list(checked_fields.real_sites().filter(pk__in=Slide.objects.values("site")))
        self.validation, self.test = (
            {site: checked_fields.held_out(site, split) for site in self.sites}
            for split in (Patient.Split.VALIDATION, Patient.Split.TEST)
        )

    def finish(self) -> None:
        self._score({self.parent.name: self.parent}, self.validation, Run.Stage.PREPARING)
        candidate = candidates.sealed(self.work / "candidate") or self._learn()
        self._score({candidate.name: candidate}, self.validation, Run.Stage.SCORING)
        # For the report alone. The gate never sees a test patient.
        reported = self._earlier_bundles() | {candidate.name: candidate}
        self._score(reported, self.test, Run.Stage.SCORING)
        tolerance, findings = gate.Tolerance(**self.run.tolerance), []
        for site in self.sites:
            comparison = self._compare(site, candidate)
            findings.append(
                {
                    "site": site.pk,
                    "finding": gate.judge(comparison, tolerance),
                    "patients": len(comparison.patients),
                    "active": astuple(comparison.active),
                    "candidate": astuple(comparison.candidate),
                }
            )
        promotion.conclude(self.run, candidate, findings)

    def _learn(self) -> Bundle:
        run = self.run
        self._report(Run.Stage.PREPARING, 0, 0)
        new = [field for site in self._by_site(run.new_fields) for field in site]
        recalled = self._by_site(run.recalled_fields)
        models = update(self.parent, new, recalled, self.plan, self.work, self._report_step)
        # A site that has opted out is judged on, for its own safety, but sets no threshold.
        sites = [site for site in checked_fields.training_sites() if site in self.validation]
        fields = [field for site in sites for field in self.validation[site]]
        before = sum(scores.of(self.parent.name, fields).values(), Tally()).false_alarm_rate.value
        counter = iter(range(len(fields)))
        return candidates.seal(
            models,
            self.work / "candidate",
            f"learnt-{run.pk}",
            self.parent.design,
            card=CARD.format(
                run=run,
                plan=self.plan,
                new=len(new),
                recalled=sum(map(len, recalled)),
                origin=bundles.lineage(run.parent)[0],
            ),
            calibration=self.parent.calibration,
            validation=[list(map(checked_fields.labelled, self.validation[s])) for s in sites],
            false_alarm_rate=rate_to_match(before),
            on_field=lambda: self._report(Run.Stage.CALIBRATING, next(counter), len(fields)),
        )

    def _by_site(self, recorded: list[list[int]]) -> list[list[LabelledField]]:
        """Less those that may no longer be trained on."""
        fields = checked_fields.for_training().filter(pk__in=[pk for pk, _ in recorded])
        sites = defaultdict(list)
        for field in fields:
            sites[field.site_id].append(checked_fields.labelled(field))
        return list(sites.values())

    def _earlier_bundles(self) -> dict[str, Bundle]:
        line = bundles.lineage(self.run.parent)
        name = scores.random_name(line[0])
        folder = bundles.learnt_folder() / name
        found = {name: candidates.with_random_weights(folder, self.parent.design)}
        for version in line:
            with suppress(BundleError):  # The folder that SMEARLAB_BUNDLE named may be gone.
                found[version.name] = bundles.open_version(version)
        return found

    def _score(self, scored: dict[str, Bundle], held: HeldOut, stage: Run.Stage) -> None:
        fields = [field for each in held.values() for field in each]
        for turn, (name, bundle) in enumerate(scored.items()):
            analyser, known = Analyser(bundle, torch.get_num_threads()), scores.of(name, fields)
            for done, field in enumerate(fields, turn * len(fields)):
                if field.pk in known or field.checked_in_id is None:
                    continue
                self._report(stage, done, len(scored) * len(fields))
                Score.objects.create(
                    site_id=field.site_id,
                    bundle=name,
                    field=field,
                    reading_id=field.checked_in_id,
                    counts=astuple(score(analyser, checked_fields.labelled(field))),
                )

    def _compare(self, site: Site, candidate: Bundle) -> gate.Comparison:
        fields = self.validation[site]
        sides: list[dict[int, Tally]] = [defaultdict(Tally), defaultdict(Tally)]
        for side, bundle in zip(sides, (self.parent, candidate), strict=True):
            tallies = scores.of(bundle.name, fields)
            for field in fields:
                side[field.slide.patient_id] += tallies[field.pk]
        return gate.Comparison(
            [(sides[0][patient], sides[1][patient]) for patient in sides[0]],
            is_new=site == self.run.site,
            is_pinned=BundlePin.objects.filter(site=site).exists(),
        )

    def _report_step(self, done: int, total: int) -> None:
        self._report(Run.Stage.TRAINING, done, total)
        further = Run.objects.filter(pk=self.run.pk, furthest_step__lt=done)
        further.update(furthest_step=done, attempts=1)

    def _report(self, stage: Run.Stage, done: int, total: int) -> None:
        if (
            not runs.in_progress()
            .filter(pk=self.run.pk)
            .update(stage=stage, done=done, total=total)
        ):
            raise Cancelled
