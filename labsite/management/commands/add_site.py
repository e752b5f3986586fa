from argparse import ArgumentParser
from typing import Any

from labsite import sites
from labsite.management.base import HomeCommand
from labsite.models import Site


class Command(HomeCommand):
    help = "Create a site: one laboratory, with its own people and patients."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("code", metavar="CODE", help="short and permanent, such as kisumu")
        parser.add_argument("--name", help="the name on pages and results (default: the code)")
        parser.add_argument("--time-zone", default="UTC", help="such as Africa/Nairobi")

    def run(self, options: dict[str, Any]) -> None:
        code = options["code"].strip()
        site = Site(code=code, name=options["name"] or code, time_zone=options["time_zone"])
        sites.create(site, actor=None)
        self.stdout.write(f"Created site {site.code}.")
