import os
import signal
import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from diagnosis import codes
from diagnosis.capture.folder import upload_state
from diagnosis.capture.folder.client import Client, Misconfigured, Unavailable
from diagnosis.capture.folder.upload_state import Codes
from diagnosis.capture.folder.uploader import Rules, Uploader
from diagnosis.exceptions import Refused
from diagnosis.films import FILMS
from labsite import home
from labsite.https import certificates

LOOK_EVERY_SECONDS = 1
RETRY_SECONDS = 5


class Command(BaseCommand):
    help = (
        "Send the photos in a folder to a server, once or as they appear. "
        "Each goes under the codes in its path: FOLDER/PATIENT/SLIDE/photo.jpg."
    )
    requires_system_checks: list[str] = []

    def run_from_argv(self, argv: list[str]) -> None:
        # A service manager's stop ends a watch as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        super().run_from_argv(argv)

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("folder", type=Path, metavar="FOLDER")
        add("--watch", action="store_true", help="keep sending new photos until interrupted")
        add("--url", help="the server (default: SMEARLAB_URL, or where `up` last ran here)")
        add("--certificate", type=Path, metavar="FILE", help="the lab's own, for an https --url")
        add("--token", help="a device token (default: SMEARLAB_TOKEN, which others cannot see)")
        add("--site", default="", help="stop unless the token is for this site")
        add("--new-patients", action="store_true", help="create patients that do not exist yet")
        add("--patient", help="with --slide: these codes for every photo, whatever its path")
        add("--slide")
        add("--film", choices=FILMS, default="", help="default: told from each picture")
        add("--reassign", action="store_true", help="overrule an earlier run's --patient")
        add(
            "--idle",
            type=float,
            default=5,
            metavar="MINUTES",
            help="with --patient, --watch ends after this long with no new photo (default: 5)",
        )
        add(
            "--settle",
            type=float,
            default=Rules.settle_seconds,
            metavar="SECONDS",
            help="how long a file must stay unchanged before it is sent (default: %(default)s)",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        folder = options["folder"].resolve()
        if not folder.is_dir():
            raise CommandError(f"{options['folder']} is not a folder.")
        rules, client = _rules(options), _client(options)
        try:
            with upload_state.open_for(folder) as book:
                uploader = Uploader(
                    folder, rules, client, book, say=self.say, warn=self.stderr.write
                )
                uploader.begin(watching=options["watch"])
                with suppress(KeyboardInterrupt):
                    if options["watch"]:
                        self.watch(uploader, options["idle"] if rules.codes else float("inf"))
                    else:
                        self.send_once(uploader)
        except BlockingIOError:
            raise CommandError("Another `smearlab upload` is working on this folder.") from None
        except (Misconfigured, OSError) as error:
            raise CommandError(error) from error
        self.summarise(uploader)

    def send_once(self, uploader: Uploader) -> None:
        uploader.look()
        if uploader.due:
            time.sleep(uploader.rules.settle_seconds)
        try:
            uploader.client.connect()
            uploader.deliver()
        except Unavailable as error:
            self.stderr.write(str(error))
        uploader.look()

    def watch(self, uploader: Uploader, idle_minutes: float) -> None:
        self.say(f"Watching {uploader.folder}. Ctrl-C stops it.")
        outage = ""
        while True:
            # Before looking: after a pause this long, a new photo may be the next patient's.
            if time.monotonic() - uploader.last_arrival >= 60 * idle_minutes:
                self.say("No new photo has come, so this slide is taken as finished.")
                return
            uploader.look()
            try:
                uploader.client.connect()
                uploader.deliver()
                outage = ""
            except Unavailable as error:
                if outage != str(error):
                    outage = str(error)
                    self.stderr.write(f"{outage} The photos will go when it is back.")
            time.sleep(RETRY_SECONDS if outage else LOOK_EVERY_SECONDS)

    def summarise(self, uploader: Uploader) -> None:
        self.say(f"Sent: {uploader.sent}. Sent before: {max(0, uploader.sent_earlier)}.")
        for photo in uploader.due.keys() - uploader.problems.keys():
            self.stderr.write(f"{uploader.name(photo)}: not sent yet.")
        if uploader.due:
            raise CommandError(f"Not sent: {len(uploader.due)}. Nothing was deleted.")
        if uploader.unreadable_folders:
            raise CommandError("A folder could not be read.")

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()


def _rules(options: dict[str, Any]) -> Rules:
    given = [options[name] for name in Codes._fields if options[name] is not None]
    if len(given) == 1:
        raise CommandError("Give both --patient and --slide, or neither.")
    if not (0 <= options["settle"] <= 3600 and options["idle"] > 0):
        raise CommandError("--settle is from 0 to 3600 seconds, and --idle is above 0.")
    try:
        fixed = Codes(*map(codes.clean, given)) if given else None
    except Refused as refusal:
        raise CommandError(refusal.message) from refusal
    return Rules(
        fixed, options["new_patients"], options["reassign"], options["settle"], options["film"]
    )


def _client(options: dict[str, Any]) -> Client:
    token = (options["token"] or os.environ.get("SMEARLAB_TOKEN", "")).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CommandError("Set SMEARLAB_TOKEN to a device token, from “Account and devices”.")
    url = options["url"] or settings.SMEARLAB_URL or home.last_address(settings.SMEARLAB_HOME)
    return Client(url, token, options["site"], _authority(url, options["certificate"]))


def _authority(url: str, chosen: Path | None) -> Path | None:
    if chosen and not chosen.is_file():
        raise CommandError(f"{chosen} is not a file.")
    with suppress(ValueError):  # The client says what is wrong with an address.
        if not (chosen or settings.SMEARLAB_URL) and certificates.covers(
            urlsplit(url).hostname or ""
        ):
            return certificates.authority_file()
    return chosen
