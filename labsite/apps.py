from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class LabsiteConfig(AppConfig):
    name = "labsite"

    def ready(self) -> None:
        from labsite.checks import no_photos_are_left_behind
        from labsite.db.append_only import guard_tables
        from labsite.db.planner import tune
        from labsite.frame import Tab, add_admin_tab
        from labsite.models import Role

        checks.register(no_photos_are_left_behind)
        connection_created.connect(tune)
        post_migrate.connect(guard_tables, sender=self)
        add_admin_tab(Tab(_("People"), "site-people", 10, Role.ADMIN, or_network_admin=True))
        add_admin_tab(Tab(_("Settings"), "site-settings", 20, Role.ADMIN, or_network_admin=True))
