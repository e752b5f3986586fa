from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "labels.exported": _("Exported labelled fields"),
    "labels.imported": _("Imported labelled fields"),
    "patients.imported": _("Imported a patient list"),
}


class TransferConfig(AppConfig):
    name = "diagnosis.transfer"

    def ready(self) -> None:
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_admin_tab(frame.Tab(_("Import patients"), "import-patients", 40, Role.ADMIN))
