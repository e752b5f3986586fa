"""Drawing each month's glass slides for a cross-check, as malaria programmes do."""

from datetime import date

from dateutil.relativedelta import relativedelta
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from diagnosis.models import Outcome, Result, Slide
from diagnosis.quality import cross_checks
from diagnosis.quality.models import MonthlySample
from labsite import clock
from labsite.models import Site

WEAK_PER_UL = 200


def draw_due() -> None:
    """Draw last month's sample at each site that has none yet. It is safe to run at any time."""
    if clock.doubt():
        return
    for site in Site.objects.all():
        draw_last_month(site)


def draw_last_month(site: Site) -> None:
    month = timezone.localdate(None, site.zone) + relativedelta(months=-1, day=1)
    if not MonthlySample.objects.filter(site=site, month=month).exists():
        draw(site, month)


@transaction.atomic
def draw(site: Site, month: date) -> None:
    """Draw among the slides first signed in a month, unless that month was drawn before."""
    candidates = _candidates(site, month)
    clear = _at_random(candidates.filter(outcome=Outcome.NONE_SEEN), site.cross_check_negatives)
    wanted = site.cross_check_weak_positives
    weak = _at_random(candidates.filter(per_ul__range=(1, WEAK_PER_UL)), wanted)
    stronger = candidates.filter(per_ul__gt=WEAK_PER_UL).order_by("per_ul", "pk")
    drawn = [*clear, *weak, *stronger[: wanted - len(weak)]]
    # Recording an empty month would let a clock that ran ahead use it up.
    if not drawn:
        return
    sample, is_new = MonthlySample.objects.get_or_create(site=site, month=month)
    if is_new:
        # Checks are handed out in this order, which must not tell the outcome.
        cross_checks.lottery.shuffle(drawn)
        for result in drawn:
            cross_checks.enter(result, sample)


def _candidates(site: Site, month: date) -> QuerySet[Result]:
    opens_at = site.start_of(month)
    first_signed = Result.objects.filter(
        site=site,
        status=Result.Status.FINAL,
        signed_at__gte=opens_at,
        signed_at__lt=opens_at + relativedelta(months=1),
    )
    return Result.objects.current().filter(
        slide__in=first_signed.values("slide"),
        slide__state=Slide.State.SIGNED,
        slide__cross_check=None,
        # An erased patient's slide has lost its code, so nobody could find the glass.
        patient__identity__isnull=False,
    )


def _at_random(results: QuerySet[Result], wanted: int) -> list[Result]:
    ids = list(results.order_by("pk").values_list("pk", flat=True))
    chosen = cross_checks.lottery.sample(ids, min(wanted, len(ids)))
    return list(Result.objects.filter(pk__in=chosen).order_by("pk"))
