from django import template

from diagnosis.models import Reading, Slide
from diagnosis.referrals.models import Referral
from diagnosis.results import wording
from labsite.models import Site, User

register = template.Library()

register.filter("species_names", wording.species)


@register.simple_tag
def referrals_of(slide: Slide, user: User) -> list[Referral]:
    return list(Referral.objects.visible_to(user).filter(slide=slide).for_showing())


@register.simple_tag
def referral_at_bench(reading: Reading, user: User) -> Referral | None:
    """The slide's latest referral, for a first reading only: all others are blind or anonymous."""
    if reading.kind != Reading.Kind.FIRST:
        return None
    found = Referral.objects.visible_to(user).filter(slide=reading.slide_id)
    return found.exclude(outcome="", ended_at__isnull=False).for_showing().first()


@register.simple_tag
def referral_counts(site: Site, user: User) -> dict[str, int]:
    return {
        "received": Referral.objects.shared_with(user).filter(recipient_site=site).count(),
        "unread": Referral.objects.visible_to(user).filter(site=site).unread().count(),
    }
