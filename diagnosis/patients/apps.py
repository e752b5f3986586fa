from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class PatientsConfig(AppConfig):
    name = "diagnosis.patients"

    def ready(self) -> None:
        from labsite import audit, frame

        audit.ACTION_NAMES["patient.erased"] = _("Erased a patient")
        audit.ACTION_NAMES["reminder.dismissed"] = _("Dismissed a reminder to repeat a smear")
        frame.add_tab(frame.Tab(_("Patients"), "patients", order=40))
