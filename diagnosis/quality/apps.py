from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "cross_check.drawn": _("Drew a slide for a cross-check"),
    "cross_check.started": _("Started a cross-check"),
    "cross_check.given_back": _("Gave a cross-check back"),
    "cross_check.finished": _("Finished a cross-check"),
    "stain.logged": _("Added to the stain log"),
}


class QualityConfig(AppConfig):
    name = "diagnosis.quality"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.quality import comparisons, cross_checks, practice
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        group = frame.Group.QUALITY
        frame.add_tab(frame.Tab(_("Stain log"), "stain-log", order=50, group=group))
        frame.add_tab(
            frame.Tab(_("Cross-checks"), "cross-checks", order=51, role=Role.REVIEWER, group=group)
        )
        frame.add_tab(frame.Tab(_("Practice"), "practice", order=52, group=group))
        frame.add_fragment("today-actions", "quality/today_stain_log.html", order=90)
        signals.result_stands.connect(cross_checks.follow_result)
        signals.result_stands.connect(practice.follow_result)
        signals.reading_finished.connect(cross_checks.conclude)
        signals.reading_finished.connect(comparisons.record_second_reading)
        signals.reading_finished.connect(practice.score)
        signals.field_moved.connect(cross_checks.restart_after_move)
        signals.field_moved.connect(practice.abandon_after_move)
        signals.patient_erased.connect(cross_checks.drop_after_erasure)
