from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class CaptureConfig(AppConfig):
    name = "diagnosis.capture"

    def ready(self) -> None:
        from diagnosis.analysis import frames
        from diagnosis.capture import pairing
        from diagnosis.signals import signing_shown
        from labsite import frame, signals
        from labsite.accounts import tokens

        signals.password_changed.connect(pairing.cancel_offers)
        signing_shown.connect(frames.warn_signer)
        tokens.allow_capture("POST", "capture-check")
        tokens.allow_capture("POST", "capture-slides")
        frame.add_tab(frame.Tab(_("Pair a phone"), "capture", order=25))
        frame.add_fragment("today-actions", "capture/demo_scan.html")
        frame.add_fragment("slide-notices", "capture/dropped_frames.html")
