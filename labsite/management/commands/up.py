import errno
import os
import shutil
import socket
from argparse import ArgumentParser
from contextlib import ExitStack
from typing import Any

import psutil
from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connections

from labsite import __version__, home
from labsite.accounts import links
from labsite.processes.supervisor import Service, Supervisor


class Command(BaseCommand):
    help = "Run the web server, the worker and the scheduler until interrupted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--port", type=int, default=home.DEFAULT_PORT, metavar="N", help="default: %(default)s"
        )
        parser.add_argument(
            "--lan", action="store_true", help="also serve the local network, over plain HTTP"
        )

    def handle(self, *args: Any, port: int, lan: bool, **options: Any) -> None:
        with ExitStack() as stack:
            try:
                stack.enter_context(home.lock(settings.SMEARLAB_HOME, "up", wait=False))
            except BlockingIOError:
                raise CommandError(
                    f"Smearlab is already running on {settings.SMEARLAB_HOME}, at "
                    f"{home.last_address(settings.SMEARLAB_HOME)}"
                ) from None
            except OSError as error:
                raise CommandError(f"Cannot use the folder in SMEARLAB_HOME: {error}") from error
            # Held here, so that browsers wait, and are not refused, while the web server restarts.
            listener = stack.enter_context(listen(port, lan=lan))
            call_command("migrate", verbosity=0, stdout=self.stdout)
            # Messages only wake the worker, and an older release's may name tasks that are gone.
            shutil.rmtree(settings.SMEARLAB_HOME / "queue", ignore_errors=True)

            on_lan = lan_addresses() if lan else []
            names = [socket.gethostname(), f"{socket.gethostname()}.local"] if lan else []
            hosts = ",".join([*settings.ALLOWED_HOSTS, *on_lan, *names])
            descriptor = listener.fileno()
            services = [
                Service("web server", ["labsite.processes.web", str(descriptor)], [descriptor]),
                Service("worker", ["worker", "worker"]),
                Service("scheduler", ["worker", "beat"]),
            ]
            with Supervisor(services, {**os.environ, "SMEARLAB_HOSTS": hosts}) as supervisor:
                self.announce(listener.getsockname()[1], on_lan)
                connections.close_all()
                supervisor.watch()
        self.stdout.write("Smearlab has stopped.")

    def announce(self, port: int, on_lan: list[str]) -> None:
        local = f"http://localhost:{port}"
        others = [f"http://{address}:{port}" for address in on_lan]
        home.remember_address(settings.SMEARLAB_HOME, others[0] if others else local)
        address = settings.SMEARLAB_URL or local
        lines = [f"Smearlab {__version__} is at {address}"]
        lines += [f"On the local network, not encrypted: {other}" for other in others]
        lines.append(f"Its data is in {settings.SMEARLAB_HOME}. Ctrl-C stops it.")
        if os.geteuid() == 0:
            lines.append("It is running as root. Use an ordinary account for real patients.")
        if links.needs_network_admin():
            lines += ["", "Create the first admin and site at this link, which works once:"]
            lines += [f"  {address}{links.issue_for_setup()}", ""]
        self.stdout.write("\n".join(lines) + "\n")
        self.stdout.flush()


def listen(port: int, *, lan: bool) -> socket.socket:
    if not 0 <= port <= 65535:
        raise CommandError(f"--port must be between 0 and 65535, not {port}.")
    try:
        return socket.create_server(("0.0.0.0" if lan else "127.0.0.1", port), backlog=1024)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error})"
        raise CommandError(f"Port {port} {cause}. Choose another with --port.") from error


def lan_addresses() -> list[str]:
    return [
        address.address
        for addresses in psutil.net_if_addrs().values()
        for address in addresses
        if address.family == socket.AF_INET and not address.address.startswith("127.")
    ]
