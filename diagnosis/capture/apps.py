from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CaptureConfig(AppConfig):
    name = "diagnosis.capture"

    def ready(self) -> None:
        from diagnosis.capture import pairing
        from labsite import frame, signals
        from labsite.accounts import tokens

        signals.password_changed.connect(pairing.cancel_offers)
        tokens.allow_capture("POST", "capture-check")
        tokens.allow_capture("POST", "capture-slides")
        frame.add_tab(frame.Tab(_("Pair a phone"), "capture", order=25))
        frame.add_fragment("today-actions", "capture/demo_scan.html")
