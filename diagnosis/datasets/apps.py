from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "labels.exported": _("Exported labelled fields"),
    "labels.imported": _("Imported labelled fields"),
}


class DatasetsConfig(AppConfig):
    name = "diagnosis.datasets"

    def ready(self) -> None:
        from labsite import audit

        audit.ACTION_NAMES.update(ACTION_NAMES)
