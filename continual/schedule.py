"""The worker's periodic learning job."""

from continual import adapters, runs
from diagnosis.analysis import deployments


def do_what_is_due() -> None:
    deployments.release_lost_pins()
    adapters.refit_due()
    runs.start_due()
    runs.wake_trainer()
