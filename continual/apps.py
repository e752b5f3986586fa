from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "bundle.overridden": _("Put a bundle in use against the gate"),
    "bundle.pinned": _("Pinned a bundle"),
    "bundle.promoted": _("Put a new bundle in use"),
    "bundle.rolled_back": _("Rolled a bundle back"),
    "bundle.unpinned": _("Unpinned a bundle"),
    "learning.changed": _("Changed the learning settings"),
    "run.cancelled": _("Cancelled a training run"),
    "run.started": _("Started a training run"),
}


class ContinualConfig(AppConfig):
    name = "continual"

    def ready(self) -> None:
        from continual import drift, erasure, field_checks
        from diagnosis import signals
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_tab(frame.Tab(_("Learning"), "learning", 55, Role.REVIEWER, True))
        frame.add_fragment("bench-notices", "continual/bench_hint.html")
        signals.field_analysed.connect(drift.note_appearance)
        signals.result_signed.connect(field_checks.offer)
        signals.reading_finished.connect(field_checks.conclude)
        signals.field_moved.connect(field_checks.forget_moved)
        signals.patient_erased.connect(erasure.cancel_run)
