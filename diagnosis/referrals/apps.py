from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save
from django.utils.translation import gettext_lazy as _

ACTION_NAMES = {
    "referral.sent": _("Referred a slide"),
    "referral.opened": _("Opened a referred slide"),
    "referral.answered": _("Gave an opinion on a referred slide"),
    "referral.withdrawn": _("Took a referral back"),
    "referral.lapsed": _("Ended a referral whose recipient can no longer answer"),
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
        signals.signing_shown.connect(operations.tell_third_reader)
        signals.patient_erased.connect(operations.end_after_erasure)
        signals.result_stands.connect(operations.end_after_void)
        for signal in (post_save, post_delete):
            signal.connect(operations.end_unanswerable, "labsite.Membership")
        frame.add_tab(
            frame.Tab(_("Referrals"), "referrals", 60, Role.REVIEWER, group=frame.Group.RECORDS)
        )
        frame.add_fragment("slide-side", "referrals/slide_card.html")
        frame.add_fragment("bench-notices", "referrals/bench_notice.html")
        frame.add_fragment("today-notices", "referrals/notices.html")
        frame.add_fragment("queue-notices", "referrals/notices.html")
