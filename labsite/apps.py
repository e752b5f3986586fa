from django.apps import AppConfig
from django.db.models.signals import post_migrate


class LabsiteConfig(AppConfig):
    name = "labsite"

    def ready(self) -> None:
        from labsite.append_only import guard_tables

        post_migrate.connect(guard_tables, sender=self)
