from typing import Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from diagnosis.models import Note, Slide
from diagnosis.models.results import Outcome
from diagnosis.models.slides import blinded
from labsite.access import Shared, SharedQuerySet
from labsite.models import User


class ReferralQuerySet(SharedQuerySet["Referral"]):
    def visible_to(self, user: User) -> Self:
        """Those sent by `user`'s sites, unless the question or the opinion would unblind them."""
        return self.restrict(user).filter(~blinded(user, "slide__"))

    def unread(self) -> Self:
        return self.filter(Referral.UNREAD)

    def for_showing(self) -> Self:
        people = ("referred_by", "recipient", "recipient_site")
        return self.select_related("site", "slide", "question", "comment", *people)


class Referral(Shared):
    """A question about one slide, and the opinion given. The slide's own site signs the result."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting for an opinion")
        ANSWERED = "answered", _("Answered")
        WITHDRAWN = "withdrawn", _("Taken back")
        LAPSED = "lapsed", _("Not answered: this person no longer reviews there")

    UNREAD = models.Q(state__in=[State.ANSWERED, State.LAPSED], read_at=None)

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="referrals")
    referred_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    question = models.ForeignKey(Note, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    opened_at = models.DateTimeField(null=True)

    outcome = models.CharField(max_length=12, choices=Outcome, blank=True)
    species = models.JSONField(default=list)
    per_ul = models.PositiveIntegerField(null=True)
    comment = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")
    # When a reviewer of the slide's site said that they had read the opinion.
    read_at = models.DateTimeField(null=True)

    objects = ReferralQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["slide"], condition=models.Q(ended_at=None), name="one_waiting_referral"
            )
        ]

    def __str__(self) -> str:
        return f"Referral {self.pk}"

    @property
    def contradicts_result(self) -> bool:
        """Whether the opinion and the signed result differ on parasites or their species."""
        result = self.slide.result
        return result is not None and self.contradicts(result.outcome, result.species)

    def contradicts(self, outcome: str, species: list[str]) -> bool:
        if self.outcome in ("", Outcome.INCONCLUSIVE):
            return False
        named = set(self.species) - {"undetermined"}
        return (self.outcome == Outcome.POSITIVE) != (outcome == Outcome.POSITIVE) or (
            bool(named) and named != set(species)
        )
