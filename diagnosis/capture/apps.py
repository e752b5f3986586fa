from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CaptureConfig(AppConfig):
    name = "diagnosis.capture"

    def ready(self) -> None:
        from labsite import frame
        from labsite.accounts import tokens

        tokens.allow_capture("POST", "capture-check")
        frame.add_tab(frame.Tab(_("Capture"), "capture", order=25))
