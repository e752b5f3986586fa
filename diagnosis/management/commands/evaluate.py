import json
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING, Any

from django.core.management import CommandError

from diagnosis.management.model_command import ModelCommand
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.images import ImageError

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser

TOLD_FROM_PHOTOS = 5


class Command(ModelCommand):
    help = "Measure a bundle on labelled fields or single cells."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        self.add_film_argument(parser)
        parser.add_argument(
            "sets",
            nargs="+",
            type=Path,
            metavar="SET",
            help="labelled fields, or a folder or tar archive with Parasitized/ and Uninfected/",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        # Imported here so that `smearlab --help` does not wait for them.
        from diagnosis.training.labels.fields import LabelError
        from diagnosis.training.metrics.evaluation import evaluate
        from diagnosis.training.metrics.tables import report_tables
        from diagnosis.training.thick.evaluation import evaluate_thick, thick_tables

        analysers = self.analysers(options)
        try:
            film = options["film"] or film_of(options["sets"], analysers)
            measure, tables = {
                THIN: (evaluate, report_tables),
                THICK: (evaluate_thick, thick_tables),
            }[film]
            reports = measure(analysers(film), options["sets"])
        except LabelError as error:
            raise CommandError(error) from error
        bundle = analysers(film).bundle
        if options["json"]:
            self.stdout.write(json.dumps({"bundle": bundle.name, "sets": reports}, indent=2))
        else:
            self.stdout.write(f"Bundle {bundle.name}. Value (95% interval), count/total.\n\n")
            self.stdout.write(tables(reports))


def film_of(sets: list[Path], analysers: Callable[[str], "Analyser"]) -> str:
    """The film that most of each set's first photos show. Single cells are of a thin film."""
    from diagnosis.training.labels.reading import holds_fields, read_fields
    from diagnosis.vision.film_classification import observe_any

    films = set()
    for path in sets:
        fields = read_fields(path)[:TOLD_FROM_PHOTOS] if holds_fields(path) else []
        told = []
        for field in fields:
            # Scoring names a photo that cannot be read.
            with suppress(ImageError, OSError):
                told.append(observe_any(field.image.read_bytes(), analysers)[0].bundle.film)
        films.add(mode(told or [THIN]))
    if len(films) > 1:
        raise CommandError("These sets are of both films. Measure each film's sets on their own.")
    return films.pop()
