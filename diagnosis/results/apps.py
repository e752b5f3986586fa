from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "reading.signed": _("Signed a reading"),
    "result.amended": _("Amended a result"),
    "result.final": _("Signed a result"),
    "result.from_paper": _("Entered a result from paper"),
    "result.preliminary": _("Sent a preliminary result"),
    "result.void": _("Voided the results"),
    "result.told": _("Told the ward of a result"),
    "result.delivered": _("Delivered a result"),
    "site.reclassified_results_seen": _(
        "Dealt with the earlier results whose figures have changed"
    ),
    "slide.amendment_called_off": _("Called off an amendment"),
    "slide.reopened": _("Reopened a slide"),
}


class ResultsConfig(AppConfig):
    name = "diagnosis.results"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.results import delivery
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        signals.patient_erased.connect(delivery.close_for_erased)
        frame.add_tab(
            frame.Tab(
                _("Results"),
                "results",
                10,
                Role.CLINICIAN,
                also=("result",),
                group=frame.Group.RECORDS,
            )
        )
        frame.add_fragment("today-notices", "results/today_reclassified.html")
        frame.add_fragment("today-notices", "results/calls.html", order=5)
        frame.add_fragment("today", "results/today_undelivered.html", order=30)
