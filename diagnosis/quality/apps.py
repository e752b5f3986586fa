from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "cross_check.drawn": _("Drew a slide for a cross-check"),
    "cross_check.started": _("Started a cross-check"),
    "cross_check.given_back": _("Gave a cross-check back"),
    "cross_check.finished": _("Finished a cross-check"),
}


class QualityConfig(AppConfig):
    name = "diagnosis.quality"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.quality import comparisons, cross_checks, practice
        from labsite import audit, frame

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_tab(frame.Tab(_("Quality"), "quality", order=50))
        signals.result_signed.connect(cross_checks.follow_result)
        signals.reading_finished.connect(cross_checks.conclude)
        signals.reading_finished.connect(comparisons.record_second_reading)
        signals.reading_finished.connect(practice.score)
        signals.field_moved.connect(cross_checks.restart_after_move)
        signals.field_moved.connect(practice.abandon_after_move)
        signals.patient_erased.connect(cross_checks.drop_after_erasure)
