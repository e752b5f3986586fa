from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "reading.accept": _("Accepted a page of suspects"),
    "reading.add": _("Added a cell"),
    "reading.box": _("Changed a cell's box"),
    "reading.clear": _("Took labels off cells"),
    "reading.comment": _("Wrote a comment"),
    "reading.dismiss": _("Dismissed a page of suspects"),
    "reading.label": _("Labelled cells"),
    "reading.manual_count": _("Entered a manual count"),
    "reading.species": _("Set the species"),
    "reading.thick_count": _("Entered a thick-film count"),
    "reading.undo": _("Undid a change"),
    "reading.verdict": _("Judged a field"),
    "slide.handed_over": _("Handed a slide to the reviewers"),
}


class ReviewConfig(AppConfig):
    name = "diagnosis.review"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.review import leases, queue, totals_cache
        from labsite import audit, frame
        from labsite.signals import person_removed, site_changed

        signals.reading_finished.connect(totals_cache.forget)
        signals.slide_changed.connect(queue.follow_change)
        site_changed.connect(queue.follow_settings)
        person_removed.connect(leases.release_at_site)

        audit.ACTION_NAMES.update(ACTION_NAMES)
        frame.add_tab(frame.Tab(_("Queue"), "queue", order=10))
