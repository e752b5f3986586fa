from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from diagnosis.datasets.label_export import export_labels
from diagnosis.films import FILMS
from diagnosis.management.site_command import SiteCommand
from diagnosis.training.labels.writing import PARTS, WRITERS
from labsite.models import Site


class Command(SiteCommand):
    help = "Export a site's labelled fields as COCO or YOLO."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("folder", type=Path, metavar="FOLDER", help="new or empty")
        parser.add_argument("--format", choices=WRITERS, default="coco", help="default: coco")
        parser.add_argument("--film", choices=FILMS, default="", help="if the site has both")
        parser.add_argument(
            "--no-partial",
            action="store_true",
            help="leave out the fields in which reviewers decided only some cells",
        )

    def run_at(self, site: Site, options: dict[str, Any]) -> None:
        fields = export_labels(
            site,
            options["folder"],
            options["format"],
            options["film"],
            partial=not options["no_partial"],
        )
        counts = Counter(field.part for field in fields)
        parts = ", ".join(f"{counts[part]} {part}" for part in PARTS.values())
        self.stdout.write(f"Fields:   {len(fields)} ({parts})")
        self.stdout.write(f"Partial:  {sum(field.is_partial for field in fields)}")
        self.stdout.write(f"Patients: {len({field.patient for field in fields})}")
        self.stdout.write(f"Cells:    {sum(len(field.cells) for field in fields)}")
        self.stdout.write(f"Exported to {options['folder']}.")
        if options["format"] == "yolo" and not (counts["train"] and counts["val"]):
            self.stdout.write("To train, ultralytics needs fields in both train and val.")
