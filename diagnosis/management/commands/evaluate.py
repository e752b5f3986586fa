import json
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING, Any

from django.core.management import CommandError
from tqdm import tqdm

from diagnosis.exceptions import Refused
from diagnosis.management.model_command import ModelCommand
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.images import ImageError

if TYPE_CHECKING:
    from diagnosis.vision.pipeline import Analyser

TOLD_FROM_PHOTOS = 5


class Command(ModelCommand):
    help = "Measure a bundle on labelled fields or single cells, or with --reference on slides."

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
        parser.add_argument(
            "--reference",
            type=Path,
            metavar="FILE",
            help="a list with the columns slide, outcome and, optionally, per_ul. SET is then a "
            "folder that has a folder of photos for each slide",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["reference"]:
            self._by_slide(options)
        else:
            self._by_cell(options)

    def _by_slide(self, options: dict[str, Any]) -> None:
        from diagnosis.reporting.validation.folders import Evaluation, slide_folders
        from diagnosis.reporting.validation.reference_list import read_references

        if len(options["sets"]) > 1:
            raise CommandError(
                "With --reference, give one folder, which holds the slides' folders."
            )
        try:
            references = read_references(options["reference"].read_bytes())
            photos = slide_folders(options["sets"][0])
        except Refused as refusal:
            raise CommandError(refusal.message) from refusal
        except OSError as error:
            raise CommandError(error) from error
        if references.keys().isdisjoint(photos):
            raise CommandError("No slide in the list has a folder of photos with its name.")
        evaluation = Evaluation(self.analysers(options), options["film"] or "")
        for key, reference in tqdm(references.items(), leave=False, disable=None):
            evaluation.add(reference, photos.get(key, []))
        called = {each["slide"] for each in evaluation.slides}
        report = {
            "slides": evaluation.slides,
            "films": evaluation.by_film(),
            "without_photos": [r.slide for r in references.values() if r.slide not in called],
            "without_reference": sorted(photos.keys() - references.keys()),
            "errors": evaluation.errors,
        }
        self.stdout.write(json.dumps(report, indent=2) if options["json"] else slide_tables(report))
        for name, why in evaluation.errors.items():
            self.stderr.write(f"{name}: {why}")
        if evaluation.errors:
            raise CommandError(f"Photos that could not be used: {len(evaluation.errors)}.")

    def _by_cell(self, options: dict[str, Any]) -> None:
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


def slide_tables(report: dict[str, Any]) -> str:
    from diagnosis.reporting.validation import wording
    from diagnosis.training.metrics.tables import markdown_table

    keys = ("slide", "reference", "reference_per_ul", "call", "per_ul")
    slides = [
        ["" if row[key] is None else str(row[key]) for key in keys] for row in report["slides"]
    ]
    parts = [markdown_table(["Slide", "Reference", "per µL", "Model's call", "per µL"], slides)]
    for film, figures in report["films"].items():
        title = f"{film.capitalize()} film, {figures['bundle']}"
        rows = [["  " * row.is_part + row.name, *row[1:4]] for row in wording.rows(figures)]
        parts.append(markdown_table([title, "Value", "95% interval", ""], rows))
    for key, text in (
        ("without_photos", "Left out, with no photo of a film"),
        ("without_reference", "Left out, with no row in the list"),
    ):
        if report[key]:
            parts.append(f"{text}: {', '.join(report[key])}")
    parts.append("Each slide counts as a patient. The model's call is never a result.")
    return "\n\n".join(filter(None, parts))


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
