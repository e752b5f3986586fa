from django.apps import AppConfig


class GuideConfig(AppConfig):
    name = "diagnosis.guide"

    def ready(self) -> None:
        from labsite import frame

        frame.add_fragment("account-menu", "guide/link.html")
        frame.add_fragment("today-actions", "guide/button.html")
