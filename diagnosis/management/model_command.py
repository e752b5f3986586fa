"""What the commands that run the models on files share. They need no database."""

import json
from argparse import ArgumentParser
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from diagnosis.vision.bundle import STARTERS, Bundle, BundleError, locate
from diagnosis.vision.images import MAX_BYTES, ImageError

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser

Answer = dict[str, Any]


class ModelCommand(BaseCommand):
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print JSON, for programs")
        parser.add_argument(
            "--bundle",
            default=settings.SMEARLAB_BUNDLE,
            help="a bundle's folder, or hf://OWNER/REPO (default: SMEARLAB_BUNDLE, or the starter)",
        )

    def open_bundle(self, options: dict[str, Any]) -> Bundle:
        try:
            return Bundle.open(locate(options["bundle"]))
        except BundleError as error:
            raise CommandError(error) from error

    def add_film_argument(self, parser: ArgumentParser) -> None:
        parser.add_argument("--film", choices=STARTERS, help="default: told from the picture")

    def analysers(self, options: dict[str, Any]) -> Callable[[str], "Analyser"]:
        """Each film's analyser: the named bundle for its own film, and otherwise the starter."""
        from diagnosis.vision.pipeline import Analyser

        named = self.open_bundle(options)
        return cache(
            lambda film: Analyser(named if film == named.film else Bundle.open(STARTERS[film]))
        )

    def answer_each(
        self,
        options: dict[str, Any],
        answer: Callable[[str, bytes], Answer],
        describe: Callable[[Answer], str],
    ) -> None:
        """Print a line for every file as soon as it is known. A bad file stops no other."""
        failures = 0
        for name in options["files"]:
            try:
                with Path(name).open("rb") as file:
                    line = answer(name, file.read(MAX_BYTES + 1))
            except (OSError, ImageError) as error:
                line = {"error": str(error)}
                failures += 1
            if options["json"]:
                self.stdout.write(json.dumps({"file": name, **line}))
            elif "error" in line:
                self.stderr.write(f"{name}: {line['error']}")
            else:
                self.stdout.write(f"{name}: {describe(line)}")
            self.stdout.flush()
        if failures:
            raise CommandError(f"{failures} of {len(options['files'])} files could not be used.")
