from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _

from diagnosis.checks import configured_bundle_opens

ACTION_NAMES = {
    "field.moved": _("Moved a field"),
    "field.retried": _("Retried a field"),
    "field.uploaded": _("Uploaded a field"),
    "patient.edited": _("Edited a patient"),
    "reading.accept": _("Accepted a page of suspects"),
    "reading.add": _("Added a cell"),
    "reading.box": _("Changed a cell's box"),
    "reading.dismiss": _("Dismissed a page of suspects"),
    "reading.label": _("Labelled cells"),
    "reading.manual_count": _("Entered a manual count"),
    "reading.signed": _("Signed a reading"),
    "reading.species": _("Set the species"),
    "reading.undo": _("Undid a change"),
    "reading.verdict": _("Judged a field"),
    "result.amended": _("Amended a result"),
    "result.final": _("Signed a result"),
    "result.preliminary": _("Sent a preliminary result"),
    "slide.amendment_called_off": _("Called off an amendment"),
    "slide.created": _("Registered a slide"),
    "slide.edited": _("Edited a slide's details"),
    "slide.handed_over": _("Handed a slide to the reviewers"),
    "slide.moved": _("Moved a slide to another patient"),
    "slide.reopened": _("Reopened a slide"),
    "slide.withdrawn": _("Withdrew a slide"),
}


class DiagnosisConfig(AppConfig):
    name = "diagnosis"

    def ready(self) -> None:
        from diagnosis import cautions, signals
        from labsite import audit, frame

        checks.register(configured_bundle_opens)
        audit.ACTION_NAMES.update(ACTION_NAMES)
        signals.field_analysed.connect(cautions.note)
        signals.field_moved.connect(cautions.follow_move)
        frame.add_tab(frame.Tab(_("Queue"), "queue", order=10))
        frame.add_tab(frame.Tab(_("Upload"), "upload", order=20))
        frame.add_tab(frame.Tab(_("Slides"), "slides", order=30))
