from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connections

from labsite import __version__, home
from labsite.accounts import links
from labsite.management.base import HomeCommand
from labsite.management.commands.up import listen


class Command(HomeCommand):
    help = "Run the web server alone. The workers and the scheduler must run elsewhere."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--port", type=int, default=home.DEFAULT_PORT, metavar="N", help="default: %(default)s"
        )
        parser.add_argument(
            "--all-interfaces", action="store_true", help="for a proxy on another machine"
        )

    def run(self, options: dict[str, Any]) -> None:
        from labsite.processes.web import serve

        self.check()
        with listen(options["port"], lan=options["all_interfaces"]) as listener:
            address = settings.SMEARLAB_URL or f"http://localhost:{listener.getsockname()[1]}"
            home.remember_address(settings.SMEARLAB_HOME, address)
            self.stdout.write(f"Smearlab {__version__} is at {address}")
            if links.needs_network_admin():
                self.stdout.write(f"Create the first admin at {address}{links.issue_for_setup()}")
            self.stdout.flush()
            connections.close_all()
            serve(listener)
