from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _

from diagnosis.analysis.checks import configured_bundle_opens

ACTION_NAMES = {
    "bundle.pin_lost": _("Moved off a model that this release no longer has"),
    "field.dropped": _("Dropped a poor frame of a scan"),
    "field.film_changed": _("Changed a photo’s film"),
    "field.retried": _("Retried a field"),
}


class AnalysisConfig(AppConfig):
    name = "diagnosis.analysis"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.analysis import overlaps
        from labsite import audit

        audit.ACTION_NAMES.update(ACTION_NAMES)
        checks.register(configured_bundle_opens)
        signals.result_stands.connect(overlaps.forget_landmarks)
