from typing import Any

from django.utils import timezone

from labsite import clock
from labsite.management.base import HomeCommand


class Command(HomeCommand):
    help = "Confirm that this computer's clock is right, so that results can be signed again."

    def run(self, options: dict[str, Any]) -> None:
        clock.confirm(actor=None)
        self.stdout.write(f"The clock is confirmed at {timezone.now():%Y-%m-%d %H:%M} UTC.")
