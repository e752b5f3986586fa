from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from diagnosis.management.site_command import SiteCommand
from diagnosis.patients.lists import patient_import, spreadsheets
from diagnosis.patients.lists.birth_dates import DateOrder
from diagnosis.patients.lists.headings import Meaning
from diagnosis.patients.lists.patient_import import Outcome
from diagnosis.patients.lists.patient_list import read_list
from labsite.models import Site

OPTIONS = {
    "columns": "--column HEADING=MEANING, such as --column 2=code or --column DOB=ignore",
    "date_order": "--date-order dmy, mdy or ymd",
    "encoding": "--encoding",
    "sheet": "--sheet",
}


def column_meaning(text: str) -> tuple[str, str]:
    column, _, meaning = text.rpartition("=")
    if not column or meaning not in Meaning.values:
        raise ArgumentTypeError(f"write HEADING=MEANING, with one of: {', '.join(Meaning.values)}")
    return column, meaning


class Command(SiteCommand):
    help = "Import a list of patients from a CSV or XLSX file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("file", type=Path, metavar="FILE")
        add("--dry-run", action="store_true", help="list the problems, and import nothing")
        add("--date-order", choices=DateOrder.values, default="", help="day, month or year first")
        add(
            "--column",
            action="append",
            type=column_meaning,
            default=[],
            dest="columns",
            metavar="HEADING=MEANING",
            help=f"what a column holds, by its heading or number: {', '.join(Meaning.values)}",
        )
        add("--encoding", choices=spreadsheets.ENCODINGS, default="utf-8", help="of a CSV file")
        add("--sheet", default="", metavar="NAME", help="of a workbook that has several lists")
        add("--skip-conflicts", action="store_true", help="leave out rows that contradict the site")

    def run_at(self, site: Site, options: dict[str, Any]) -> None:
        path = options["file"]
        with path.open("rb") as file:
            data = file.read(spreadsheets.MAX_BYTES + 1)
        answers = {name: options[name] for name in OPTIONS}
        answers["columns"] = dict(answers["columns"])
        listed = read_list(data, timezone.localdate(None, site.zone), **answers)
        plan = patient_import.compare(site, listed)
        for column in listed.columns:
            self.stdout.write(f"Column {column.number}, {column.title}: {column.meaning or '?'}")
        for note in listed.notes:
            self.stdout.write(f"Note: {note}")
        for problem in (*listed.problems, *plan.conflicts):
            self.stdout.write(f"{path}: {problem}")
        if listed.problems:
            fixes = (f" See {OPTIONS[question]}." for question in sorted(listed.questions))
            raise CommandError("Nothing was imported." + "".join(fixes))
        if plan.conflicts and not options["skip_conflicts"]:
            raise CommandError("Nothing was imported. Correct these rows, or use --skip-conflicts.")
        if not options["dry_run"]:
            skip = options["skip_conflicts"]
            plan = patient_import.import_patients(site, listed, None, skip_conflicts=skip)
        for outcome in Outcome:
            self.stdout.write(f"{outcome.label}: {len(plan.rows(outcome))}")
        done = "This was a dry run: nothing was imported." if options["dry_run"] else "Imported."
        self.stdout.write(done)
