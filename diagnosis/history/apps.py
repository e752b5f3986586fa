from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

# With those of the operations that have no app of their own.
ACTION_NAMES = {
    "audit.exported": _("Exported the audit trail"),
    "field.restored": _("Sent a lost photo again"),
    "slide.photos_deleted": _("Deleted old photos to free the disk"),
}


class HistoryConfig(AppConfig):
    name = "diagnosis.history"

    def ready(self) -> None:
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_admin_tab(frame.Tab(_("Audit trail"), "site-audit", 30, Role.ADMIN))
        frame.add_fragment("slide-side", "history/slide_link.html", 90)
