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

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, connection, connections
from django.db.migrations.loader import MigrationLoader
from django.urls import reverse
from django.utils import timezone

from labsite import __version__, addresses, clock, home
from labsite.accounts import links
from labsite.db import locks
from labsite.https import certificates
from labsite.processes.supervisor import Service, Supervisor

LOOK_EVERY_SECONDS, RENEW_EVERY_SECONDS = 5, 600
# So that 8000 goes with 8443.
HTTPS_PORT_STEP = 443


class Command(BaseCommand):
    help = "Run the web server, the worker and the scheduler until interrupted."
    next_look = next_renewal = 0.0
    # 0 unless it serves HTTPS itself.
    https_port = 0

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_network_arguments(parser)
        parser.add_argument(
            "--open", action="store_true", help="open the browser, also if it is already running"
        )

    def handle(self, *args: Any, port: int, lan: bool, **options: Any) -> None:
        https_port = chosen_https_port(port, lan, options)
        with ExitStack() as stack:
            try:
                stack.enter_context(home.lock(settings.SMEARLAB_HOME, "up", wait=False))
            except BlockingIOError:
                return self.join_running(may_open=options["open"])
            except OSError as error:
                raise CommandError(f"Cannot use the folder in SMEARLAB_HOME: {error}") from error
            # Held here, so that browsers wait, and are not refused, while the web server restarts.
            listeners = [stack.enter_context(listen(port, lan=lan))]
            if https_port is not None:
                listeners.append(stack.enter_context(listen_for_https(https_port)))
                self.https_port = listeners[1].getsockname()[1]
            call_command("migrate", verbosity=0, stdout=self.stdout)
            # Messages only wake the worker, and an older release's may name tasks that are gone.
            shutil.rmtree(settings.SMEARLAB_HOME / "queue", ignore_errors=True)

            self.port = listeners[0].getsockname()[1]
            self.on_lan = addresses.on_lan() if lan else []
            self.names = [socket.gethostname(), f"{socket.gethostname()}.local"] if lan else []
            self.renew_certificate()
            descriptors = [listener.fileno() for listener in listeners]
            self.web = Service(
                "web server", ["labsite.processes.web", *map(str, descriptors)], descriptors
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
        open_browser(own_address(home.last_port(settings.SMEARLAB_HOME)) + start_path())

    def hosts(self) -> list[str]:
        return [*settings.ALLOWED_HOSTS, *self.on_lan, *self.names]

    def web_settings(self) -> dict[str, str]:
        hosts = ",".join(self.hosts())
        return {"SMEARLAB_HOSTS": hosts, "SMEARLAB_HTTPS_PORT": str(self.https_port)}

    def renew_certificate(self) -> bool:
        """Returns whether there is a new one, which the web server reads only as it starts."""
        if not self.https_port:
            return False
        self.next_renewal = time.monotonic() + RENEW_EVERY_SECONDS
        try:
            is_right = clock.doubt() is None
            return certificates.issue(self.hosts(), timezone.now(), is_clock_right=is_right)
        except (OSError, DatabaseError) as error:  # The old one will do, as on a full disk.
            if not certificates.server_file().exists():
                raise CommandError(f"Cannot make the certificate for HTTPS: {error}") from error
            self.say([f"The certificate for HTTPS cannot be renewed yet: {error}"])
            return False
        finally:
            connections.close_all()

    def follow_network(self) -> None:
        """Serve a new address. After a power cut, the router often starts after the computer."""
        if time.monotonic() < self.next_look:
            return
        self.next_look = time.monotonic() + LOOK_EVERY_SECONDS
        if (found := addresses.on_lan()) and found != self.on_lan:
            is_served, self.on_lan = set(found) <= set(self.on_lan), found
            if not is_served:
                self.renew_certificate()
                self.supervisor.environment |= self.web_settings()
                self.web.kill()
            self.say(self.remember_addresses())
        elif time.monotonic() > self.next_renewal and self.renew_certificate():
            self.web.kill()

    def remember_addresses(self) -> list[str]:
        """Returns the lines that announce them."""
        plain = [f"http://{address}:{self.port}" for address in self.on_lan]
        # This computer's own browser and commands need no certificate.
        own = [*([] if self.https_port else plain), f"http://localhost:{self.port}"]
        home.remember_address(settings.SMEARLAB_HOME, own[0])
        if self.https_port:
            return self.remember_https_addresses()
        if plain:
            addresses.give_to_phones(plain[0])
        return [f"On the local network, not encrypted: {url}" for url in plain]

    def remember_https_addresses(self) -> list[str]:
        covered = [address for address in self.on_lan if certificates.covers(address)]
        urls = [f"https://{address}:{self.https_port}" for address in covered]
        lines = [f"On the local network: {url}" for url in urls]
        if covered:
            trust_url = f"http://{covered[0]}:{self.port}{reverse('trust')}"
            addresses.give_to_phones(urls[0], trust_url)
            lines.append(f"Set up each phone or other computer once, at {trust_url}")
        return lines + [
            f"The lab's certificate cannot cover {address}. To use that address, delete "
            f"{certificates.folder()}, start again and set up every phone again."
            for address in self.on_lan
            if address not in covered
        ]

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


def add_network_arguments(parser: ArgumentParser, port: int = home.DEFAULT_PORT) -> None:
    parser.add_argument("--port", type=int, default=port, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--lan", action="store_true", help="also serve the local network, over HTTPS"
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--https-port", type=int, metavar="N", help=f"default: --port plus {HTTPS_PORT_STEP}"
    )
    choice.add_argument(
        "--plain-http", action="store_true", help="with --lan: send everything in the clear"
    )


def chosen_https_port(port: int, lan: bool, options: dict[str, Any]) -> int | None:
    """None where Smearlab serves no HTTPS itself. With SMEARLAB_URL, that is the proxy's job."""
    chosen: int | None = options["https_port"]
    if not lan and (options["plain_http"] or chosen is not None):
        raise CommandError("--plain-http and --https-port go with --lan.")
    if settings.SMEARLAB_URL and chosen is not None:
        raise CommandError("With SMEARLAB_URL set, the proxy serves HTTPS. Leave out --https-port.")
    if not lan or options["plain_http"] or settings.SMEARLAB_URL:
        return None
    return (port and port + HTTPS_PORT_STEP) if chosen is None else chosen


def own_address(port: int) -> str:
    return settings.SMEARLAB_URL or f"http://localhost:{port}"


def start_path() -> str:
    return links.issue_for_setup() if links.needs_network_admin() else ""


def open_browser(url: str) -> None:
    """From a thread, since some browsers keep their caller waiting until they are closed."""
    opening = threading.Thread(target=webbrowser.open, args=[url], daemon=True)
    opening.start()
    opening.join(5)


def listen_for_https(port: int) -> socket.socket:
    return listen(port, lan=True, option="--https-port")


def listen(port: int, *, lan: bool, option: str = "--port") -> socket.socket:
    if not 0 <= port <= 65535:
        raise CommandError(f"{option} must be between 0 and 65535, not {port}.")
    try:
        return socket.create_server(("0.0.0.0" if lan else "127.0.0.1", port), backlog=1024)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error})"
        raise CommandError(f"Port {port} {cause}. Choose another with {option}.") from error
