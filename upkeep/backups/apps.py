from django.apps import AppConfig


class BackupsConfig(AppConfig):
    name = "upkeep.backups"

    def ready(self) -> None:
        from labsite import copies
        from upkeep.backups import saving

        copies.dump_wanted.connect(saving.save_database_alone)
