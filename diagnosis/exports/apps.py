from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ExportsConfig(AppConfig):
    name = "diagnosis.exports"

    def ready(self) -> None:
        from labsite import audit, frame
        from labsite.models import Role

        frame.add_tab(frame.Tab(_("Exports"), "exports", order=70, role=Role.REVIEWER))
        audit.ACTION_NAMES.update(
            {
                "dhis2.mapped": _("Changed the DHIS2 mapping"),
                "results.exported": _("Exported results"),
            }
        )
