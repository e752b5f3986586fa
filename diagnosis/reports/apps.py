from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReportsConfig(AppConfig):
    name = "diagnosis.reports"

    def ready(self) -> None:
        from labsite import frame
        from labsite.models import Role

        frame.add_tab(frame.Tab(_("Report"), "report", order=60, role=Role.ADMIN))
