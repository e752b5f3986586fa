from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "patient.edited": _("Edited a patient"),
    "patient.erased": _("Erased a patient"),
    "patients.imported": _("Imported a patient list"),
    "reminder.dismissed": _("Dismissed a reminder to repeat a smear"),
}


class PatientsConfig(AppConfig):
    name = "diagnosis.patients"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.patients import history
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        signals.result_stands.connect(history.call_if_persisting)
        frame.add_tab(frame.Tab(_("Patients"), "patients", order=40, group=frame.Group.RECORDS))
        frame.add_tab(frame.Tab(_("Smears due"), "repeats", order=45, group=frame.Group.RECORDS))
        frame.add_admin_tab(frame.Tab(_("Import patients"), "import-patients", 40, Role.ADMIN))
