"""What the commands that work on an installation's data share."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, call_command

from labsite import home


class HomeCommand(BaseCommand):
    """A command that migrates the database first, and reports refusals with no traceback."""

    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0, stdout=self.stderr)
        try:
            self.run(options)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error

    def run(self, options: dict[str, Any]) -> None:
        raise NotImplementedError

    def show_password_link(self, username: str, path: str) -> None:
        address = settings.SMEARLAB_URL or home.last_address(settings.SMEARLAB_HOME)
        self.stdout.write(f"{username} chooses a password at this link, which works once:")
        self.stdout.write(address + path)
