import json
import os
import sys
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from labsite import home, private_files
from labsite.management.commands import up
from labsite.service import SETTINGS

if sys.platform == "win32":
    from labsite.service import windows as system
else:
    from labsite.service import systemd as system

KEPT_VARIABLES = ("SMEARLAB_", "DATABASE_URL", "REDIS_URL")
PATIENCE_SECONDS = 30


class Command(BaseCommand):
    help = "Start Smearlab with the computer. It keeps the settings that are in force now."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["install", "remove", "status"])
        up.add_network_arguments(parser, home.last_port(settings.SMEARLAB_HOME))

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        self.home = settings.SMEARLAB_HOME
        if action == "install":
            self.install(options["port"], options["lan"], options)
        elif action == "remove":
            self.remove()
        else:
            self.status()

    def install(self, port: int, lan: bool, options: dict[str, Any]) -> None:
        https_port = up.chosen_https_port(port, lan, options)
        # Under sudo or another account, the default home is another one, and would seem empty.
        if not home.has_run(self.home):
            raise CommandError(
                f"Smearlab has never run on {self.home}. Start it once, create the first admin "
                "and stop it. Then run this again as the same user, without sudo."
            )
        if system.is_installed():
            system.remove()
            self.wait_until(running=False)
        if self.is_running():
            raise CommandError("Smearlab is running in a window. Stop it there first.")
        up.listen(port, lan=lan).close()
        ports, arguments = [port], ["--port", str(port)]
        arguments += ["--lan"] * lan + ["--plain-http"] * options["plain_http"]
        if https_port is not None:
            up.listen_for_https(https_port).close()
            ports.append(https_port)
            arguments += ["--https-port", str(https_port)]
        self.save_settings(arguments)
        module = [sys.executable, "-P", "-X", "utf8", "-m", "labsite.service"]
        system.install([*module, str(self.home)], self.home)
        if lan:
            self.stdout.write(system.open_firewall(ports))
        self.wait_until(running=True)
        self.status()

    def save_settings(self, arguments: list[str]) -> None:
        """Keep the earlier variables too, so that installing a new release forgets none."""
        path = self.home / SETTINGS
        kept = json.loads(path.read_bytes())["environment"] if path.exists() else {}
        kept |= {k: v for k, v in os.environ.items() if k.startswith(KEPT_VARIABLES)}
        saved = json.dumps({"arguments": arguments, "environment": kept}, indent=1)
        private_files.write(path, [saved.encode()])

    def remove(self) -> None:
        if not system.is_installed():
            raise CommandError("The service is not installed.")
        system.remove()
        self.wait_until(running=False)
        self.stdout.write(f"The service is stopped and removed. The data stays in {self.home}.")

    def status(self) -> None:
        is_installed = system.is_installed()
        starts = "starts" if is_installed else "does not start"
        self.stdout.write(f"Smearlab {starts} with the computer. Its data is in {self.home}.")
        if not self.is_running():
            output = system.last_output(self.home) if is_installed else ""
            raise CommandError(f"It is not running.\n{output}".strip())
        self.stdout.write(f"It is running, at {home.last_address(self.home)}")

    def is_running(self) -> bool:
        try:
            with home.lock(self.home, "up", wait=False):
                return False
        except BlockingIOError:
            return True

    def wait_until(self, *, running: bool) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.is_running() != running and time.monotonic() < deadline:
            time.sleep(1)
