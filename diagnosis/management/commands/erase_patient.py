from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from diagnosis.intake.register import find_patient
from diagnosis.management.site_command import SiteCommand
from diagnosis.models import Field
from diagnosis.patients import erasure
from labsite.models import Site


class Command(SiteCommand):
    help = "Erase a patient's details and photos for good. Signed figures stay, with no name."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("patient", metavar="PATIENT", help="the patient's code")
        parser.add_argument("--yes", action="store_true", help="without it, nothing is erased")

    def run_at(self, site: Site, options: dict[str, Any]) -> None:
        patient = find_patient(site, options["patient"])
        if patient is None:
            raise CommandError(f"Site {site.code} has no patient with that code.")
        photos = Field.objects.filter(slide__patient=patient).count()
        held = f"Slides: {patient.slides.count()}. Photos: {photos}."
        if not options["yes"]:
            raise CommandError(f"{held} Nothing was erased. To erase them for good, add --yes.")
        purged = erasure.erase(patient, None)
        self.stdout.write(f"Erased. {held}")
        if not purged:
            self.stdout.write("Some files could not be wiped yet. The worker will finish.")
