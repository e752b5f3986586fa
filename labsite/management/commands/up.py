import errno
import os
import shutil
import socket
import sys
import threading
import time
import webbrowser
from argparse import ArgumentParser
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection, connections
from django.db.migrations.loader import MigrationLoader

from labsite import __version__, addresses, home
from labsite.accounts import links
from labsite.db import locks
from labsite.processes.supervisor import Service, Supervisor

LOOK_EVERY_SECONDS = 5


class Command(BaseCommand):
    help = "Run the web server, the worker and the scheduler until interrupted."
    next_look = 0.0

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_network_arguments(parser)
        parser.add_argument(
            "--open", action="store_true", help="open the browser, also if it is already running"
        )

    def handle(self, *args: Any, port: int, lan: bool, **options: Any) -> None:
        with ExitStack() as stack:
            try:
                stack.enter_context(home.lock(settings.SMEARLAB_HOME, "up", wait=False))
            except BlockingIOError:
                return self.join_running(may_open=options["open"])
            except OSError as error:
                raise CommandError(f"Cannot use the folder in SMEARLAB_HOME: {error}") from error
            # Held here, so that browsers wait, and are not refused, while the web server restarts.
            listener = stack.enter_context(listen(port, lan=lan))
            call_command("migrate", verbosity=0, stdout=self.stdout)
            # Messages only wake the worker, and an older release's may name tasks that are gone.
            shutil.rmtree(settings.SMEARLAB_HOME / "queue", ignore_errors=True)

            self.port, self.on_lan = listener.getsockname()[1], addresses.on_lan() if lan else []
            self.names = [socket.gethostname(), f"{socket.gethostname()}.local"] if lan else []
            descriptor = listener.fileno()
            self.web = Service(
                "web server", ["labsite.processes.web", str(descriptor)], [descriptor]
            )
            # On Windows a worker has no children, and so does one job at a time.
            workers = settings.SMEARLAB_WORKERS if sys.platform == "win32" else 1
            services = [
                self.web,
                *(Service("worker", ["worker", "worker"]) for _ in range(workers)),
                Service("scheduler", ["worker", "beat"]),
            ]
            self.supervisor = Supervisor(services, {**os.environ, **self.web_settings()})
            with self.supervisor:
                start_page = self.announce()
                if options["open"]:
                    open_browser(start_page)
                connections.close_all()
                self.supervisor.watch(self.follow_network if lan else lambda: None)
        self.stdout.write("Smearlab has stopped.")

    def join_running(self, *, may_open: bool) -> None:
        address = home.last_address(settings.SMEARLAB_HOME)
        running = f"Smearlab is already running on {settings.SMEARLAB_HOME}, at {address}"
        if not may_open:
            raise CommandError(running)
        self.stdout.write(running)
        with locks.hold("migrate"):  # The other one may be just starting.
            loader = MigrationLoader(connection)
        if set(loader.disk_migrations) - set(loader.applied_migrations):
            raise CommandError("That is an earlier release. To upgrade, stop it first.")
        open_browser(own_address(urlsplit(address).port or 80) + start_path())

    def web_settings(self) -> dict[str, str]:
        return {"SMEARLAB_HOSTS": ",".join([*settings.ALLOWED_HOSTS, *self.on_lan, *self.names])}

    def follow_network(self) -> None:
        """Serve a new address. After a power cut, the router often starts after the computer."""
        if time.monotonic() < self.next_look:
            return
        self.next_look = time.monotonic() + LOOK_EVERY_SECONDS
        if (found := addresses.on_lan()) and found != self.on_lan:
            is_served, self.on_lan = set(found) <= set(self.on_lan), found
            self.say(self.remember_addresses())
            if not is_served:
                self.supervisor.environment |= self.web_settings()
                self.web.kill()

    def remember_addresses(self) -> list[str]:
        """Returns the lines that announce them."""
        urls = [f"http://{address}:{self.port}" for address in self.on_lan]
        home.remember_address(settings.SMEARLAB_HOME, [*urls, f"http://localhost:{self.port}"][0])
        if urls:
            addresses.give_to_phones(urls[0])
        return [f"On the local network, not encrypted: {url}" for url in urls]

    def announce(self) -> str:
        """Returns the address of the page to start from."""
        address, path = own_address(self.port), start_path()
        lines = [f"Smearlab {__version__} is at {address}", *self.remember_addresses()]
        lines.append(f"Its data is in {settings.SMEARLAB_HOME}. Ctrl-C stops it.")
        if sys.platform != "win32" and os.geteuid() == 0:
            lines.append("It is running as root. Use an ordinary account for real patients.")
        if path:
            lines += ["", "Create the first admin and site at this link, which works once:"]
            lines += [f"  {address}{path}", ""]
        self.say(lines)
        return address + path

    def say(self, lines: list[str]) -> None:
        with suppress(OSError):  # It may go to a log on a full disk.
            self.stdout.write("\n".join(lines) + "\n")
            self.stdout.flush()


def add_network_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=home.DEFAULT_PORT, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--lan", action="store_true", help="also serve the local network, over plain HTTP"
    )


def own_address(port: int) -> str:
    return settings.SMEARLAB_URL or f"http://localhost:{port}"


def start_path() -> str:
    return links.issue_for_setup() if links.needs_network_admin() else ""


def open_browser(url: str) -> None:
    """From a thread, since some browsers keep their caller waiting until they are closed."""
    opening = threading.Thread(target=webbrowser.open, args=[url], daemon=True)
    opening.start()
    opening.join(5)


def listen(port: int, *, lan: bool) -> socket.socket:
    if not 0 <= port <= 65535:
        raise CommandError(f"--port must be between 0 and 65535, not {port}.")
    try:
        return socket.create_server(("0.0.0.0" if lan else "127.0.0.1", port), backlog=1024)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error})"
        raise CommandError(f"Port {port} {cause}. Choose another with --port.") from error
