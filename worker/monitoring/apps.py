from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MonitoringConfig(AppConfig):
    name = "worker.monitoring"

    def ready(self) -> None:
        from labsite import frame
        from labsite.models import Role

        frame.add_admin_tab(frame.Tab(_("Status"), "site-status", 90, Role.ADMIN, True))
        frame.add_fragment("today-notices", "monitoring/notices.html", 20)
