from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "field.moved": _("Moved a field"),
    "field.uploaded": _("Uploaded a field"),
    "slide.created": _("Registered a slide"),
    "slide.edited": _("Edited a slide's details"),
    "slide.moved": _("Moved a slide to another patient"),
    "slide.voided": _("Voided a slide that was under the wrong patient"),
    "slide.withdrawn": _("Withdrew a slide"),
}


class IntakeConfig(AppConfig):
    name = "diagnosis.intake"
    label = "uploads"  # Stored in table names and migrations.

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.intake import requests
        from labsite import audit, frame

        audit.ACTION_NAMES.update(ACTION_NAMES)
        signals.patient_erased.connect(requests.forget_keys)
        frame.add_tab(frame.Tab(_("Overview"), "today", order=5))
        frame.add_tab(frame.Tab(_("New request"), "new-request", order=8))
        frame.add_tab(frame.Tab(_("Slides"), "slides", order=30, group=frame.Group.RECORDS))
        frame.add_tab(frame.Tab(_("From paper"), "paper", order=50, group=frame.Group.RECORDS))
