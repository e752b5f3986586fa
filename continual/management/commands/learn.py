from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from continual import runs, schedule, training_environment, wording
from continual.models import Proposal, Run, SitePolicy, SiteStatus
from continual.progress import Progress
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Refused
from diagnosis.management.site_command import SiteCommand
from diagnosis.models.bundles import THIN_FILM, Serving
from diagnosis.vision.bundle import BundleError
from labsite.models import Site


class Command(SiteCommand):
    help = "Do a site's scheduled learning now, and say what changed and why"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--retrain", action="store_true", help="retrain even with too few new photos"
        )

    def run_at(self, site: Site, options: dict[str, Any]) -> None:
        training_environment.apply()
        try:
            before = {film: deployments.serving(site.pk, film) for film in bundles.films()}
            schedule.learn_now(site)
            seen = SiteStatus.objects.filter(site=site).values_list("film", flat=True)
            for film in [film for film in before if film in seen] or [THIN_FILM]:
                self._learn(site, film, before[film], forced=options["retrain"])
        except BundleError as error:
            raise CommandError(error) from error

    def _learn(self, site: Site, film: str, before: Serving, *, forced: bool) -> None:
        self.stdout.write(f"{site.name} ({site.code}), {film} films. In use: {_name(before)}.")
        if adapter := deployments.serving(site.pk, film).adapter:
            self.stdout.write(f"Adapter: {adapter.name}. {wording.adapter_evidence(adapter)}")
        for step in wording.next_steps(site, Progress(site, film)):
            self.stdout.write(step)
        run = self._retrain(site, film, forced=forced)
        if run and run.state == Run.State.FAILED:
            raise CommandError(run.get_failure_display())
        after = deployments.serving(site.pk, film)
        self.stdout.write("Nothing changed." if after == before else f"Now in use: {_name(after)}.")
        if Proposal.objects.filter(site=site, film=film).exists():
            self.stdout.write("A change waits for an admin's approval, under Learning.")

    def _retrain(self, site: Site, film: str, *, forced: bool) -> Run | None:
        if why := runs.obstacle(site):
            self.stdout.write(f"Retraining: none. {why}")
            return None
        run = runs.in_progress().filter(site=site, parent__film=film).first()
        # Whoever holds the lock does the training: the server's trainer, or else this process.
        with runs.trainers_lock(wait=True):
            self._finish_run_in_progress()
            run = run or self._start(site, film, forced=forced)
            self._finish_run_in_progress()
        if run:
            run.refresh_from_db()
            self.stdout.write(f"Retraining: run {run.pk}. {wording.run_status(run)[1]}.")
            if gate_result := run.own_gate_result:
                outcome = wording.OUTCOMES[run.outcome]
                self.stdout.write(f"Retraining: {outcome}. {wording.comparison(gate_result)}")
        return run

    def _start(self, site: Site, film: str, *, forced: bool) -> Run | None:
        needed = SitePolicy.of(site).fields_needed
        if (has := runs.new_fields(site, needed, film)) < needed and not forced:
            self.stdout.write(f"Retraining: not due, with {has} of {needed} new signed photos.")
            return None
        if runs.trial_needs(site, film) and not forced:
            self.stdout.write("Retraining: not due, since the last run is still on trial.")
            return None
        try:
            return runs.start(site, None, film)
        except Refused as refusal:
            self.stdout.write(f"Retraining: none. {refusal.message}")
            return None

    def _finish_run_in_progress(self) -> None:
        if run := runs.take_up():
            self.stdout.write(f"Training run {run.pk}. This takes some minutes.")
            self.stdout.flush()
            from continual.trainer import carry_out

            carry_out(run)


def _name(serving: Serving) -> str:
    return f"{serving.bundle.name} with {serving.adapter.name if serving.adapter else 'no adapter'}"
