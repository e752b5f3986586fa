from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "dhis2.mapped": _("Changed the DHIS2 mapping"),
    "results.exported": _("Exported results"),
}


class ReportingConfig(AppConfig):
    name = "diagnosis.reporting"
    label = "exports"  # Stored in table names and migrations.

    def ready(self) -> None:
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_tab(frame.Tab(_("Report"), "report", order=60, role=Role.ADMIN))
        frame.add_tab(frame.Tab(_("Exports"), "exports", order=70, role=Role.REVIEWER))
