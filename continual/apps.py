from django.apps import AppConfig
from django.db.models.signals import post_save, pre_save
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "bundle.overridden": _("Put a retrained model in use by hand"),
    "bundle.pinned": _("Kept the site on one base model"),
    "bundle.promoted": _("Passed a retrained model for use"),
    "bundle.rolled_back": _("Took a retrained model out of use"),
    "bundle.unpinned": _("Let retraining replace the site’s model"),
    "learning.changed": _("Changed the learning settings"),
    "model.adapted": _("Adapted the site’s model to its signed slides"),
    "model.declined": _("Declined a change to the site’s model"),
    "model.new_bundle": _("Moved the site to another base model"),
    "model.pinned": _("Kept the site on one base model"),
    "model.retrained": _("Moved the site to a retrained model"),
    "model.rolled_back": _("Moved the site back to an earlier model"),
    "model.unpinned": _("Let retraining replace the site’s model"),
    "model.withdrawn": _("Took the site’s adapter out of use"),
    "references.imported": _("Imported a reference list"),
    "references.removed": _("Removed imported references"),
    "run.cancelled": _("Cancelled a training run"),
    "run.declined": _("Declined a retrained model"),
    "run.started": _("Started a training run"),
    "study.ended": _("Ended a blind study"),
    "study.started": _("Started a blind study"),
}


class ContinualConfig(AppConfig):
    name = "continual"

    def ready(self) -> None:
        from continual import (
            adapters,
            demo,
            drift,
            erasure,
            features,
            field_checks,
            labels,
            studies,
        )
        from diagnosis import signals
        from diagnosis.analysis.jobs import analysis_discarded
        from diagnosis.capture import spare_frames
        from diagnosis.intake import retention
        from diagnosis.models import Result, Slide
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        group = frame.Group.QUALITY
        frame.add_tab(frame.Tab(_("Learning"), "learning", 55, Role.REVIEWER, True, group=group))
        frame.add_fragment("bench-notices", "continual/bench_hint.html")
        frame.add_fragment("today-notices", "continual/change_waits.html")
        frame.add_fragment("today-notices", "continual/study_notice.html")
        for place in ("today-notices", "queue-notices"):
            frame.add_fragment(place, "continual/second_looks.html")
        for place in ("slide-notices", "result-notices"):
            frame.add_fragment(place, "continual/second_look.html")
        pre_save.connect(studies.enrol, sender=Slide)
        signals.result_stands.connect(studies.reveal)
        signals.field_moved.connect(studies.on_field_moved)
        retention.KEEPERS.append(labels.photos_to_keep)
        spare_frames.CHECKS.append(field_checks.drawn_fields)
        signals.demo_loaded.connect(demo.start)
        signals.field_analysed.connect(demo.on_analysis)
        signals.field_analysed.connect(drift.note_appearance)
        signals.field_analysed.connect(features.note)
        signals.field_analysed.connect(adapters.on_analysis)
        signals.result_stands.connect(field_checks.offer)
        # A voided result takes its labels back too, and is never "signed".
        post_save.connect(adapters.on_result, sender=Result)
        signals.reading_finished.connect(field_checks.conclude)
        for signal in (signals.field_moved, analysis_discarded):
            signal.connect(field_checks.forget_moved)
            signal.connect(adapters.on_field_moved)
        analysis_discarded.connect(features.forget)
        signals.patient_erased.connect(erasure.cancel_run)
        signals.patient_erased.connect(adapters.on_erasure)
