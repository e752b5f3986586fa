from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class HistoryConfig(AppConfig):
    name = "diagnosis.history"

    def ready(self) -> None:
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES["audit.exported"] = _("Exported the audit trail")
        frame.add_admin_tab(frame.Tab(_("Audit trail"), "site-audit", 30, Role.ADMIN))
        frame.add_fragment("slide-actions", "history/slide_link.html", 10)
