"""Registering, listing and correcting slides."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, OuterRef, Q, QuerySet, Subquery
from django.shortcuts import get_object_or_404
from django_filters import CharFilter, ChoiceFilter, IsoDateTimeFilter
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.inputs import (
    Body,
    CodeFilter,
    IdFilter,
    Moment,
    SiteFilters,
    code_field,
    find_site,
    person,
)
from diagnosis.api.review_serializers import Review, review_of
from diagnosis.intake import details, refiling, register, requests
from diagnosis.models import Note, Reading, Slide, StatedOutcome
from diagnosis.models.slides import MAX_SEARCH_LENGTH, SlideQuerySet, blinded
from diagnosis.results import amendments
from diagnosis.review import readings
from diagnosis.review.actions import MAX_PER_UL
from labsite.access import require_role
from labsite.models import Role, User

# These are written to the thick film's count, under these keys.
STATED = {"thick_film": "stated", "thick_film_per_ul": "stated_per_ul"}


class SlideSummary(serializers.ModelSerializer):
    """The counts are the models' suggestion. Only a result is a finding."""

    site = serializers.CharField(source="site.code")
    patient = serializers.CharField(source="patient.code")
    patient_id = serializers.IntegerField()
    leased_to = serializers.SerializerMethodField()

    class Meta:
        model = Slide
        fields = read_only_fields = (
            *("id", "site", "code", "patient", "patient_id", "state", "created_at", "leased_to"),
            *("fields_total", "fields_waiting", "fields_failed", "fields_flagged"),
            *("red_cells", "suspects"),
        )

    def get_leased_to(self, slide: Slide) -> str | None:
        return str(slide.lease_holder) if slide.is_leased else None


class SlideSerializer(SlideSummary):
    """The counts are the models' suggestion. Only a result is a finding."""

    blinded = serializers.BooleanField(help_text="Others' findings are kept from you for now.")
    result_id = serializers.SerializerMethodField(help_text="The latest signed result.")
    awaits_amendment = serializers.BooleanField()
    is_void = serializers.BooleanField()
    thick_film = serializers.ChoiceField(
        StatedOutcome.choices,
        allow_blank=True,
        source="thick_count.stated",
        default="",
        help_text="`stated` in its review's `thick_count`: an outcome reported without counts.",
    )
    thick_film_per_ul = serializers.IntegerField(
        source="thick_count.stated_per_ul", allow_null=True
    )
    rapid_test = serializers.ChoiceField(Slide.RapidTest.choices, allow_blank=True)
    setting = serializers.ChoiceField(Slide.Setting.choices, allow_blank=True)
    case = serializers.ChoiceField(Slide.Case.choices, allow_blank=True)

    class Meta(SlideSummary.Meta):
        fields = read_only_fields = (  # type: ignore[assignment]
            *SlideSummary.Meta.fields,
            *details.SLIDE_DETAILS,
            *STATED,
            *("blinded", "result_id", "awaits_amendment", "is_void"),
        )

    def get_result_id(self, slide: Slide) -> int | None:
        return None if slide.blinded else slide.result_id  # type: ignore[attr-defined]

    def to_representation(self, instance: Any) -> dict[str, Any]:
        hidden = {"thick_film": "", "thick_film_per_ul": None, "rapid_test": ""}
        return super().to_representation(instance) | (hidden if instance.blinded else {})


class SlideDetails(Body):
    requester = serializers.CharField(max_length=120, allow_blank=True, required=False)
    collected_at = Moment(allow_null=True, required=False)
    thick_film = serializers.ChoiceField(StatedOutcome.choices, allow_blank=True, required=False)
    thick_film_per_ul = serializers.IntegerField(
        min_value=1, max_value=MAX_PER_UL, allow_null=True, required=False
    )
    rapid_test = serializers.ChoiceField(Slide.RapidTest.choices, allow_blank=True, required=False)
    red_cells_per_ul = serializers.IntegerField(
        min_value=details.RED_CELLS_PER_UL[0],
        max_value=details.RED_CELLS_PER_UL[-1],
        allow_null=True,
        required=False,
    )
    white_cells_per_ul = serializers.IntegerField(
        min_value=details.WHITE_CELLS_PER_UL[0],
        max_value=details.WHITE_CELLS_PER_UL[-1],
        allow_null=True,
        required=False,
    )
    setting = serializers.ChoiceField(Slide.Setting.choices, allow_blank=True, required=False)
    ward = serializers.CharField(max_length=60, allow_blank=True, required=False)
    order_number = serializers.CharField(max_length=64, allow_blank=True, required=False)
    priority = serializers.ChoiceField(Slide.Priority.choices, required=False)
    case = serializers.ChoiceField(Slide.Case.choices, allow_blank=True, required=False)
    pregnant = serializers.BooleanField(allow_null=True, required=False)


class AskedDetails(SlideDetails):
    confirmed = serializers.ListField(
        child=serializers.ChoiceField(requests.QUESTIONS),
        max_length=len(requests.QUESTIONS),
        required=False,
        help_text="The `code` of each 409 that a person has looked at and accepts.",
    )


class ChangedDetails(AskedDetails):
    reason = serializers.CharField(
        max_length=Note.MAX_LENGTH,
        required=False,
        help_text="Needed for a rapid test alone, which a change amends at once.",
    )


class NewSlide(SlideDetails):
    site = code_field()
    patient = code_field()
    code = code_field()


class Reason(Body):
    reason = serializers.CharField(max_length=Note.MAX_LENGTH)


class SlideMove(Reason):
    patient = code_field()


class CallOff(Body):
    discard_parasites = serializers.BooleanField(
        required=False, help_text="Needed if anything was counted, marked or written since."
    )


class SlideVoid(Reason):
    patient = code_field(required=False, help_text="The right patient's code.")


class SlideFilters(SiteFilters):
    code = CodeFilter("code_key")
    patient = CodeFilter("patient__identity__code_key", help_text="The patient's code.")
    patient_id = IdFilter("patient")
    state = ChoiceFilter(choices=Slide.State.choices)
    search = CharFilter(
        method="by_text",
        max_length=MAX_SEARCH_LENGTH,
        help_text="A part of the slide's or patient's code.",
    )
    created_after = IsoDateTimeFilter("created_at", "gte")
    created_before = IsoDateTimeFilter("created_at", "lt")

    def by_text(self, slides: SlideQuerySet, name: str, text: str) -> SlideQuerySet:
        return slides.search(text, person(self.request))


def slides_for(user: User) -> QuerySet[Slide]:
    """The slides that `user` may see, with what `SlideSerializer` reads."""
    stands = Q(finished_at=None) | Q(finding__isnull=False)
    firsts = Reading.objects.filter(stands, slide=OuterRef("pk"), kind=Reading.Kind.FIRST)
    return (
        Slide.objects.visible_to(user)
        .select_related("site", "patient__identity", "lease_holder")
        .annotate(blinded=ExpressionWrapper(blinded(user), BooleanField()))
        .annotate(thick_count=Subquery(firsts.order_by("-round").values("thick_count")[:1]))
    )


@transaction.atomic
def _update(slide: Slide, user: User, confirmed: Sequence[str] = (), **values: Any) -> None:
    stated = {key: values.pop(name) for name, key in STATED.items() if name in values}
    was_collected_at = slide.collected_at
    slide = details.update_slide(slide, user, **values)
    if slide.collected_at != was_collected_at:
        requests.ask_if_old(slide.collected_at, slide.created_at, confirmed)
    if stated:
        details.state_thick_film(slide, user, **stated)


class Slides(ReadOnlyModelViewSet):
    """One glass slide each, with its request and the tests entered by hand."""

    lookup_value_converter = "int"
    queryset = Slide.objects.none()
    serializer_class = SlideSerializer
    filterset_class = SlideFilters

    def get_queryset(self) -> QuerySet[Slide]:
        return slides_for(person(self.request))

    @extend_schema(request=NewSlide, responses={200: SlideSerializer, 201: SlideSerializer})
    def create(self, request: Request) -> Response:
        """Register a slide before its photos, or for a manual count. A new patient is created.

        A slide that this patient already has takes the details given, and answers 200.
        """
        values = NewSlide.read(request.data)
        site, user = find_site(request, values.pop("site")), person(request)
        with transaction.atomic():
            known = SlideFilters({"code": values["code"]}, Slide.objects.filter(site=site)).qs
            status = 200 if known.exists() else 201
            slide = register.register_slide(site, values.pop("patient"), values.pop("code"), user)
            _update(slide, user, requests.QUESTIONS, **values)  # This call asks no questions.
            shown = get_object_or_404(self.get_queryset(), pk=slide.pk)
        return Response(SlideSerializer(shown).data, status)

    @extend_schema(request=ChangedDetails)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Change the request or another test. A signed slide then asks for an amendment."""
        _update(self.get_object(), person(request), **ChangedDetails.read(request.data))
        return self.retrieve(request)

    @extend_schema(request=None, responses=Review)
    @action(detail=True, methods=["post"])
    def review(self, request: Request, pk: int) -> Response:
        """Take the slide's lease, and open the review that it needs from you."""
        return Response(review_of(readings.open_slide(self.get_object(), person(request))))

    @extend_schema(request=None, responses=Review)
    @action(detail=True, methods=["post"])
    def reopen(self, request: Request, pk: int) -> Response:
        """Start an amendment. The signed result stands until the amendment is signed."""
        return Response(review_of(amendments.reopen(self.get_object(), person(request))))

    @extend_schema(request=CallOff)
    @action(detail=True, methods=["post"], url_path="call-off-amendment")
    def call_off_amendment(self, request: Request, pk: int) -> Response:
        """Leave the signed result as it is, after `reopen`."""
        amendments.call_off(self.get_object(), person(request), **CallOff.read(request.data))
        return self.retrieve(request)

    @extend_schema(request=SlideMove)
    @action(detail=True, methods=["post"])
    def move(self, request: Request, pk: int) -> Response:
        """Give a slide with no result to another patient."""
        refiling.move_slide(self.get_object(), person(request), **SlideMove.read(request.data))
        return self.retrieve(request)

    @extend_schema(request=SlideVoid)
    @action(detail=True, methods=["post"])
    def void(self, request: Request, pk: int) -> Response:
        """Void the result of a slide that was signed under the wrong patient, and free its code.

        With `patient`, the answer is their slide, with this one's code, photos and counts.
        """
        slide = self.get_object()
        require_role(request.user, slide.site, Role.REVIEWER)
        target = refiling.void_slide(slide, person(request), **SlideVoid.read(request.data))
        return Response(SlideSerializer(self.get_queryset().get(pk=(target or slide).pk)).data)

    @extend_schema(request=Reason)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: int) -> Response:
        """Take a slide with no photo, count, comment or result out of the queue."""
        refiling.withdraw_slide(self.get_object(), person(request), **Reason.read(request.data))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: int) -> Response:
        """Put a withdrawn slide back in the queue."""
        refiling.restore_slide(self.get_object(), person(request))
        return self.retrieve(request)
