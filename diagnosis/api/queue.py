from datetime import timedelta
from typing import Any

from django.db.models import Case, DateTimeField, F, QuerySet, When
from django_filters import CharFilter, ChoiceFilter
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from diagnosis.api.conventions import Pages
from diagnosis.api.inputs import (
    MAX_ID,
    AtSite,
    OneSiteFilters,
    SwitchFilter,
    find_site,
    listed_site,
    person,
)
from diagnosis.api.review_serializers import Review, review_of
from diagnosis.api.slides import SlideSummary
from diagnosis.models import Slide
from diagnosis.models.slides import SlideQuerySet
from diagnosis.review import queue

AVAILABILITIES = ["available", "with_others", "analysing", "for_others", "all_done"]
# A cursor follows one column, so the queue's two orderings are folded into one.
PLACE = Case(
    When(rank=0, then=F("due_at") - timedelta(days=2 * 36_500)),
    When(rank=1, then=F("due_at") - timedelta(days=36_500)),
    default=F("due_at"),
    output_field=DateTimeField(),
)


class QueuePages(Pages):
    ordering = ("place", "id")  # type: ignore[assignment]


class QueueEntry(SlideSummary):
    """A slide that waits for a reader."""

    suspected_high = serializers.BooleanField()
    for_me = serializers.BooleanField()
    reasons = serializers.SerializerMethodField(help_text="Why it is here, the weightiest first.")

    class Meta(SlideSummary.Meta):
        fields = read_only_fields = (  # type: ignore[assignment]
            *SlideSummary.Meta.fields,
            *("waiting_since", "suspected_high", "for_me", "reasons"),
        )

    def get_reasons(self, slide: Slide) -> list[str]:
        return [str(text) for _tone, text in queue.reasons(slide, slide.site)]


class Next(AtSite):
    skip = serializers.IntegerField(
        min_value=1, max_value=MAX_ID, required=False, help_text="The id of a slide to pass over."
    )


class Turn(serializers.Serializer):
    review = Review(allow_null=True)
    standing = serializers.ChoiceField(AVAILABILITIES, help_text="With no review, this says why.")


class QueueFilters(OneSiteFilters):
    state = ChoiceFilter(choices=[(state.value, state.label) for state in Slide.QUEUED])
    suspected_high = SwitchFilter()
    for_me = SwitchFilter()
    search = CharFilter(method="by_text", help_text="A part of the slide's or patient's code.")

    def by_text(self, slides: SlideQuerySet, name: str, text: str) -> SlideQuerySet:
        return slides.search(text, person(self.request))


class Queue(ListModelMixin, GenericViewSet):
    """Unsigned slides: urgent ones, suspected heavy infections, then by doubt and waiting."""

    serializer_class = QueueEntry
    filterset_class = QueueFilters
    pagination_class = QueuePages

    def get_queryset(self) -> QuerySet[Slide]:
        if getattr(self, "swagger_fake_view", False):
            return Slide.objects.none()
        entries = queue.entries(listed_site(self.request), person(self.request))
        return entries.annotate(place=PLACE).select_related(
            "site", "patient__identity", "lease_holder"
        )

    @extend_schema(request=Next, responses=Turn)
    @action(detail=False, methods=["post"])
    def next(self, request: Request) -> Response:
        """Take the lease on the next slide, let go of any other, and open its review."""
        values = Next.read(request.data)
        site, user = find_site(request, values["site"]), person(request)
        reading = queue.take_next(site, user, skip=values.get("skip"))
        turn: dict[str, Any] = {"standing": queue.availability(site, user)}
        return Response({"review": reading and review_of(reading), **turn})
