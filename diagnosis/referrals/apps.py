from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "referral.sent": _("Referred a slide"),
    "referral.opened": _("Opened a referred slide"),
    "referral.answered": _("Gave an opinion on a referred slide"),
    "referral.withdrawn": _("Took a referral back"),
    "referral.read": _("Read the opinion on a referred slide"),
}


class ReferralsConfig(AppConfig):
    name = "diagnosis.referrals"

    def ready(self) -> None:
        from diagnosis import signals
        from diagnosis.referrals import operations
        from labsite import audit, frame
        from labsite.models import Role

        audit.ACTION_NAMES.update(ACTION_NAMES)
        signals.patient_erased.connect(operations.end_after_erasure)
        frame.add_tab(
            frame.Tab(_("Referrals"), "referrals", 60, Role.REVIEWER, group=frame.Group.RECORDS)
        )
        frame.add_fragment("slide-side", "referrals/slide_card.html")
        frame.add_fragment("bench-notices", "referrals/bench_notice.html")
        frame.add_fragment("today-notices", "referrals/notices.html")
        frame.add_fragment("queue-notices", "referrals/notices.html")
