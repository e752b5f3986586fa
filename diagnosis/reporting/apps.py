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
        from diagnosis import signals
        from diagnosis.reporting import summaries
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        signals.result_stands.connect(summaries.follow_result)
        tabs = [
            (_("Daily register"), "register", Role.MICROSCOPIST),
            (_("Weekly table"), "week", Role.REVIEWER),
            (_("Monthly table"), "month", Role.REVIEWER),
            (_("Site report"), "report", Role.ADMIN),
            (_("District"), "district", Role.ADMIN),
            (_("Exports"), "exports", Role.REVIEWER),
        ]
        for order, (label, url_name, role) in enumerate(tabs, 60):
            frame.add_tab(frame.Tab(label, url_name, order, role, group=frame.Group.REPORTS))
