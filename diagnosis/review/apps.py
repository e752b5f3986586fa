from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "reading.accept": _("Accepted a page of suspects"),
    "reading.add": _("Added a cell"),
    "reading.box": _("Changed a cell's box"),
    "reading.dismiss": _("Dismissed a page of suspects"),
    "reading.label": _("Labelled cells"),
    "reading.manual_count": _("Entered a manual count"),
    "reading.species": _("Set the species"),
    "reading.undo": _("Undid a change"),
    "reading.verdict": _("Judged a field"),
    "slide.handed_over": _("Handed a slide to the reviewers"),
}


class ReviewConfig(AppConfig):
    name = "diagnosis.review"

    def ready(self) -> None:
        from labsite import audit, frame

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_tab(frame.Tab(_("Queue"), "queue", order=10))
