from argparse import ArgumentParser, ArgumentTypeError
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from diagnosis.datasets.label_import import import_labels
from diagnosis.datasets.label_survey import Survey
from diagnosis.films import FILMS
from diagnosis.management.site_command import SiteCommand
from diagnosis.training.labels import classes
from diagnosis.training.labels.problems import Problem
from diagnosis.training.labels.reading import FORMATS, read_set
from diagnosis.training.labels.sets import Options
from labsite.models import Site

NOTES_OF_A_KIND = 3


def class_meaning(text: str) -> tuple[str, str]:
    theirs, _, ours = text.rpartition("=")
    if not theirs or classes.plain(ours) not in classes.vocabulary({}):
        raise ArgumentTypeError(f"write NAME=CLASS, with one of: {', '.join(classes.EXPORTED)}")
    return theirs, ours


def cell_width(text: str) -> float:
    if not 4 <= float(text) <= 5000:
        raise ArgumentTypeError("give a width from 4 to 5000 pixels")
    return float(text)


class Command(SiteCommand):
    help = "Import labelled fields into a site, to learn from."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("path", type=Path, metavar="SET", help="COCO, YOLO, VOC, NLM or CSV: file or folder")
        add("--dry-run", action="store_true", help="list the problems, and import nothing")
        add("--format", choices=FORMATS, default="", help="for a folder that holds several")
        add("--film", choices=FILMS, default="", help="default: told from the labels or pictures")
        add("--images", type=Path, metavar="FOLDER", help="if they are not with the labels")
        add(
            "--class",
            action="append",
            type=class_meaning,
            default=[],
            dest="classes",
            metavar="NAME=CLASS",
            help="what one of the set's class names means, such as troph=trophozoite",
        )
        add("--ignore-attribute", action="append", default=[], metavar="NAME", help="of the boxes")
        add("--cell-size", type=cell_width, metavar="PIXELS", help="the box to draw round a point")
        add("--name", default="", help="keeps its patients apart (default: the folder's name)")
        add("--skip-unlabelled", action="store_true", help="leave out images with no label file")
        add("--keep-empty", action="store_true", help="also import fields that mark no cell")

    def run_at(self, site: Site, options: dict[str, Any]) -> None:
        how = Options(
            options["format"],
            options["images"],
            dict(options["classes"]),
            options["skip_unlabelled"],
            options["ignore_attribute"],
        )
        found = read_set(options["path"], how)
        survey = Survey(
            site,
            found,
            options["name"],
            options["cell_size"],
            options["keep_empty"],
            options["film"],
        )
        import_labels(survey, dry_run=options["dry_run"])
        self.show_notes(found.notes)
        for problem in found.problems:
            self.stdout.write(str(problem))
        if found.problems:
            raise CommandError(
                f"Nothing was imported. Problems: {len(found.problems)}. "
                "`smearlab import-labels --help` lists the options that settle some."
            )
        self.show_totals(survey, options["dry_run"])

    def show_notes(self, notes: list[Problem]) -> None:
        by_message = defaultdict(list)
        for note in notes:
            by_message[note.message].append(note)
        for alike in by_message.values():
            for note in alike[:NOTES_OF_A_KIND]:
                self.stdout.write(f"Note: {note}")
            if len(alike) > NOTES_OF_A_KIND:
                self.stdout.write(f"Note: ... and {len(alike) - NOTES_OF_A_KIND} more like it.")

    def show_totals(self, survey: Survey, dry_run: bool) -> None:
        meanings = (meaning for field in survey.fields for meaning in field.cells.values())
        cells = Counter(classes.exported_name(*meaning) for meaning in meanings)
        splits = Counter(slide.split for slide in survey.slides for _ in slide.fields)
        lines = {
            "Set": f"{survey.name} ({survey.found.format})",
            "New fields": _total(splits),
            "Films": _total(Counter(field.film for field in survey.fields)),
            "Patients": len(survey.slides),
            "Cells": _total(cells),
            "Already here": survey.already_here,
        }
        for name, value in lines.items():
            self.stdout.write(f"{name + ':':<14}{value}")
        if dry_run:
            self.stdout.write("No problem found. This was a dry run: nothing was imported.")
        elif survey.slides:
            self.stdout.write(f"Imported into {survey.site.code}.")
        else:
            self.stdout.write("Nothing to add.")


def _total(counts: Counter[str]) -> str:
    parts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    return f"{counts.total()} ({parts})" if counts else "0"
