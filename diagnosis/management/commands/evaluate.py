import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from diagnosis.management.model_command import ModelCommand


class Command(ModelCommand):
    help = "Measure a bundle on labelled fields or single cells."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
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
        from diagnosis.vision.pipeline import Analyser

        bundle = self.open_bundle(options)
        try:
            reports = evaluate(Analyser(bundle), options["sets"])
        except LabelError as error:
            raise CommandError(error) from error
        if options["json"]:
            self.stdout.write(json.dumps({"bundle": bundle.name, "sets": reports}, indent=2))
        else:
            self.stdout.write(f"Bundle {bundle.name}. Value (95% interval), count/total.\n\n")
            self.stdout.write(report_tables(reports))
