from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from diagnosis.exceptions import Refused
from labsite.management.base import HomeCommand
from labsite.models import Site


class SiteCommand(HomeCommand):
    """A command that moves data into or out of one site."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--site", required=True, metavar="CODE")

    def run(self, options: dict[str, Any]) -> None:
        site = Site.objects.filter(code__iexact=options["site"].strip()).first()
        if site is None:
            raise CommandError(f"No site has the code {options['site']!r}.")
        try:
            self.run_at(site, options)
        except Refused as refusal:
            raise CommandError(refusal.message) from refusal
        except OSError as error:
            raise CommandError(error) from error

    def run_at(self, site: Site, options: dict[str, Any]) -> None:
        raise NotImplementedError
