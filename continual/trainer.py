"""Carries a run out: trains, fits each site's adapter on the result, and puts it to the gate.

Checkpoints, the sealed candidate and each analysis are kept as they come, so a killed run goes on.
"""

import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import astuple
from itertools import count
from pathlib import Path

import torch
from django.db import InterfaceError, OperationalError

from continual import features, labels, lineage, promotion, runs, scores
from continual.comparisons import Comparison, compare
from continual.method import candidates, gate
from continual.method.scoring import score
from continual.method.strategies import Plan
from continual.method.update import update
from continual.models import Run, Score
from diagnosis.analysis import bundles, deployments
from diagnosis.training.labels.fields import LabelError, LabelledField
from diagnosis.vision.bundle import Bundle, BundleError
from diagnosis.vision.images import ImageError
from diagnosis.vision.pipeline import Analyser
from labsite.bucket import BucketError
from labsite.models import Site

logger = logging.getLogger(__name__)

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

    def finish(self) -> None:
        candidate = candidates.sealed(self.work / "candidate") or self._learn()
        compared = [self._judge(site, candidate) for site in labels.training_sites()]
        self._score_for_report(candidate)
        promotion.conclude(self.run, candidate, filter(None, compared))

    def _learn(self) -> Bundle:
        """The parent's calibration is kept, since each site's adapter sets its own threshold."""
        run = self.run
        self._report(Run.Stage.PREPARING, 0, 0)
        new = [field for site in self._by_site(run.new_fields) for field in site]
        replayed = self._by_site(run.replayed_fields)
        models = update(self.parent, new, replayed, self.plan, self.work, self._report_step)
        return candidates.seal(
            models,
            self.work / "candidate",
            f"learnt-{run.pk}",
            self.parent.design,
            card=CARD.format(
                run=run,
                plan=self.plan,
                new=len(new),
                replayed=sum(map(len, replayed)),
                origin=bundles.lineage(run.parent)[0],
            ),
            calibration=self.parent.calibration,
        )

    def _by_site(self, recorded: list[list[int]]) -> list[list[LabelledField]]:
        """Group the fields by site, less those that may no longer be trained on."""
        sites = defaultdict(list)
        for field in labels.load([pk for pk, _ in recorded], [labels.Split.TRAIN]):
            sites[field.site_id].append(labels.labelled(field))
        return list(sites.values())

    def _judge(self, site: Site, candidate: Bundle) -> Comparison | None:
        live = deployments.serving(site.pk, candidate.film)
        fields = labels.load(labels.window(site, candidate.film))
        trained = lineage.trained_patients(self.run.parent, also=self.run)
        has_evidence = any(field.parasites for field in fields if field.patient_id not in trained)
        if site != self.run.site and not has_evidence:
            return None
        for bundle in (bundles.open_version(live.bundle), candidate):
            self._compute_features(bundle, [field.pk for field in fields])
        return compare(site, live, candidate, fields, trained, gate.Tolerance(**self.run.tolerance))

    def _compute_features(self, bundle: Bundle, ids: list[int]) -> None:
        done, total = count(), len(features.missing(bundle.name, ids))

        def go_on() -> bool:
            self._report(Run.Stage.SCORING, next(done), total)
            return True

        features.compute(Analyser(bundle, torch.get_num_threads()), ids, go_on)

    def _score_for_report(self, candidate: Bundle) -> None:
        """Score the line's bundles on test patients, whom the gate never sees."""
        readings = {
            field: reading
            for site in labels.training_sites()
            for field, reading in scores.test_fields(site, candidate.film).items()
        }
        fields = labels.load(list(readings), [labels.Split.TEST])
        scored = (self._earlier_bundles() | {candidate.name: candidate}) if fields else {}
        for turn, (name, bundle) in enumerate(scored.items()):
            analyser, known = Analyser(bundle, torch.get_num_threads()), scores.of(name, readings)
            for done, field in enumerate(fields, turn * len(fields)):
                if field.pk in known:
                    continue
                self._report(Run.Stage.SCORING, done, len(scored) * len(fields))
                with suppress(FileNotFoundError, ImageError):  # One lost photo stops no run.
                    confusion = score(analyser, labels.labelled(field, trust_models=True))
                    Score.objects.get_or_create(
                        site_id=field.site_id,
                        bundle=name,
                        field_id=field.pk,
                        reading_id=field.reading_id,
                        defaults={"counts": astuple(confusion)},
                    )

    def _earlier_bundles(self) -> dict[str, Bundle]:
        line = bundles.lineage(self.run.parent)
        name = scores.random_name(line[0])
        folder = bundles.learnt_folder() / name
        found = {name: candidates.with_random_weights(folder, self.parent.design)}
        for version in line:
            with suppress(BundleError):  # An earlier starter, or a folder, may be gone.
                found[version.name] = bundles.open_version(version)
        return found

    def _report_step(self, done: int, total: int) -> None:
        self._report(Run.Stage.TRAINING, done, total)
        further = Run.objects.filter(pk=self.run.pk, furthest_step__lt=done)
        further.update(furthest_step=done, attempts=1)

    def _report(self, stage: Run.Stage, done: int, total: int) -> None:
        this = runs.in_progress().filter(pk=self.run.pk)
        if not this.update(stage=stage, done=done, total=total):
            raise Cancelled
