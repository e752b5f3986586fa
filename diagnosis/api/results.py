"""Signed results, and the record of how each reached the ward."""

from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet
from django.http import HttpResponse
from django_filters import CharFilter, ChoiceFilter, IsoDateTimeFilter
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.findings import FindingSerializer
from diagnosis.api.inputs import (
    Body,
    CodeFilter,
    IdFilter,
    OfSite,
    SiteFilters,
    SwitchFilter,
    listed_site,
    person,
)
from diagnosis.api.review_serializers import box_field
from diagnosis.api.schema import file_of
from diagnosis.models import Note, Result, Species, Stage
from diagnosis.models.results import RESULT_OUTCOMES, TO_CALL, TO_DELIVER, Delivery, ResultQuerySet
from diagnosis.models.slides import MAX_SEARCH_LENGTH
from diagnosis.results import delivery, forms, report, versions, wording
from diagnosis.results.pdf import render
from labsite.access import sites_for
from labsite.models import Role


class ExampleCell(serializers.Serializer):
    field_id = serializers.IntegerField(source="field")
    box = box_field()
    name = serializers.CharField()
    stage = serializers.CharField()


class PrintedPatient(serializers.Serializer):
    """The patient as the result names them. Later edits do not change it."""

    code = serializers.CharField(source="patient_code")
    name = serializers.CharField()
    sex = serializers.CharField()
    age = serializers.CharField(help_text="In words, on the day of the smear.")


class DeliverySerializer(serializers.Serializer):
    call_reason = serializers.ChoiceField(Delivery.CallReason.choices, allow_blank=True)
    needs_call = serializers.BooleanField(help_text="Someone must still be told at once.")
    told = serializers.CharField(source="told.text", allow_null=True)
    told_by = serializers.CharField(source="told.author", allow_null=True)
    told_at = serializers.DateTimeField(allow_null=True)
    delivered_by = serializers.CharField(allow_null=True)
    delivered_at = serializers.DateTimeField(allow_null=True)


class Told(Body):
    told = serializers.CharField(max_length=Note.MAX_LENGTH, help_text="Who was told.")


class ResultSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    site = serializers.CharField(source="site.code")
    is_demo = serializers.BooleanField(source="site.is_demo")
    patient = serializers.CharField(source="patient.code")
    patient_id = serializers.IntegerField()
    slide = serializers.CharField(source="slide.code")
    slide_id = serializers.IntegerField()
    review_id = serializers.IntegerField(source="reading_id")
    version = serializers.IntegerField()
    status = serializers.ChoiceField(Result.Status.choices)
    current = serializers.SerializerMethodField(help_text="It is the slide's latest signed result.")
    standing = serializers.SerializerMethodField(
        help_text="It is the version to act on, which may be preliminary or void."
    )
    reverses_id = serializers.IntegerField(
        allow_null=True, help_text="The version before, if only one of the two is positive."
    )
    reclassified = serializers.BooleanField(
        help_text="Signed by 0.2.0 or earlier, whose figures left out its thick film's parasites."
    )
    printed_patient = PrintedPatient(source="subject", allow_null=True)
    awaits_amendment = serializers.BooleanField(source="slide.awaits_amendment")
    finding = FindingSerializer()
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices))
    stages = serializers.DictField(
        source="snapshot.species_stages",
        child=serializers.ListField(child=serializers.ChoiceField(Stage.choices)),
        default=dict,
        help_text="The stages seen of each species.",
    )
    comment = serializers.SerializerMethodField(help_text="Those of all its readers.")
    cautions = serializers.SerializerMethodField(help_text="Show these with the finding.")
    method = serializers.ChoiceField(["photos", "manual", "rapid_test"], source="snapshot.method")
    bundles = serializers.ListField(child=serializers.CharField(), source="snapshot.bundles")
    adapters = serializers.ListField(
        child=serializers.CharField(), source="snapshot.adapters", default=list
    )
    examples = serializers.SerializerMethodField()
    requester = serializers.CharField(source="snapshot.requester")
    collected_at = serializers.SerializerMethodField()
    rapid_test = serializers.CharField(source="snapshot.rapid_test")
    signed_at = serializers.DateTimeField()
    signer = serializers.CharField(source="printed.signer")
    entered_by = serializers.CharField(
        source="printed.entered_by",
        default=None,
        allow_null=True,
        help_text="Who copied it from paper. `signer` then read it, on the day of `signed_at`.",
    )
    entered_at = serializers.CharField(source="printed.entered_at", default=None, allow_null=True)
    cosigner = serializers.SerializerMethodField()
    note = serializers.CharField(
        source="note.text", allow_null=True, help_text="Why it was amended, or who was told."
    )
    delivery = DeliverySerializer(allow_null=True)
    url = serializers.SerializerMethodField(help_text="The result's page.")
    pdf_url = serializers.SerializerMethodField()
    fhir_url = serializers.SerializerMethodField()

    def get_comment(self, result: Result) -> str | None:
        return result.comments or None

    def get_current(self, result: Result) -> bool:
        return result.slide.result_id == result.pk

    def get_collected_at(self, result: Result) -> datetime | None:
        return result.collected_at

    def get_standing(self, result: Result) -> bool:
        return versions.standing(result.slide) == result

    def get_cosigner(self, result: Result) -> str | None:
        return result.printed["cosigner"] or None

    def get_url(self, result: Result) -> str:
        return reverse("result", [result.site.code, result.pk], request=self.context["request"])

    def get_cautions(self, result: Result) -> list[str]:
        return report.changes(result) + wording.cautions(result.finding, result.snapshot)

    @extend_schema_field(ExampleCell(many=True))
    def get_examples(self, result: Result) -> Any:
        return ExampleCell(result.snapshot["examples"], many=True).data

    def get_pdf_url(self, result: Result) -> str:
        return reverse("api-result-pdf", [result.pk], request=self.context["request"])

    def get_fhir_url(self, result: Result) -> str:
        return reverse("api-result-fhir", [result.pk], request=self.context["request"])


class ResultFilters(SiteFilters):
    patient = CodeFilter("patient__identity__code_key", help_text="The patient's code.")
    patient_id = IdFilter("patient")
    slide = CodeFilter("slide__code_key", help_text="The slide's code.")
    slide_id = IdFilter("slide")
    status = ChoiceFilter(choices=Result.Status.choices)
    outcome = ChoiceFilter(choices=RESULT_OUTCOMES)
    urgent = SwitchFilter()
    current = SwitchFilter(method="by_currency", help_text="Each slide's latest signed result.")
    standing = SwitchFilter(method="by_query", help_text="Each slide's version to act on.")
    needs_call = SwitchFilter(method="by_query", help_text="Someone must still be told at once.")
    undelivered = SwitchFilter(method="by_query")
    reclassified = SwitchFilter()
    q = CharFilter(
        method="by_text",
        max_length=MAX_SEARCH_LENGTH,
        help_text="A part of the patient's name or code, or a slide's code.",
    )
    signed_after = IsoDateTimeFilter("signed_at", "gte")
    signed_before = IsoDateTimeFilter("signed_at", "lt")

    def by_currency(self, results: QuerySet[Result], name: str, current: bool) -> QuerySet[Result]:
        return (results.filter if current else results.exclude)(slide__result=F("pk"))

    def by_query(self, results: ResultQuerySet, name: str, wanted: bool) -> QuerySet[Result]:
        if name == "standing":
            return results.standing() if wanted else results.exclude(pk__in=results.standing())
        owed = TO_CALL if name == "needs_call" else TO_DELIVER
        found = Delivery.objects.filter(owed).values("result")
        return (results.filter if wanted else results.exclude)(pk__in=found)

    def by_text(self, results: QuerySet[Result], name: str, text: str) -> QuerySet[Result]:
        sites = sites_for(person(self.request), Role.CLINICIAN)
        return results.filter(forms.matching(text, Q(site__in=sites)))


class Results(ReadOnlyModelViewSet):
    """What a person signed. A result never changes: an amendment is a new version."""

    lookup_value_converter = "int"
    queryset = Result.objects.none()
    serializer_class = ResultSerializer
    filterset_class = ResultFilters

    def get_queryset(self) -> QuerySet[Result]:
        is_for_ward = self.action in ("list", "retrieve", "pdf")
        role = Role.CLINICIAN if is_for_ward else Role.MICROSCOPIST
        results = Result.objects.visible_to(person(self.request), role).for_printing()
        return results.select_related(
            "patient__identity", "delivery__told__author", "delivery__delivered_by"
        )

    @extend_schema(request=Told)
    @action(detail=True, methods=["post"])
    def told(self, request: Request, pk: int) -> Response:
        """Record who was told of this result."""
        delivery.record_call(self.get_object(), person(request), **Told.read(request.data))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def delivered(self, request: Request, pk: int) -> Response:
        """Record that this result was handed over. Saying so again changes nothing."""
        delivery.mark_delivered(self.get_object().site, person(request), [pk])
        return self.retrieve(request)

    @extend_schema(parameters=[OfSite], responses=file_of("application/pdf"), filters=True)
    @action(detail=False, pagination_class=None)
    def a4(self, request: Request) -> HttpResponse:
        """One site's standing results that match the filters, a page each."""
        return self._print(render.A4)

    @extend_schema(parameters=[OfSite], responses=file_of("application/pdf"), filters=True)
    @action(detail=False, pagination_class=None)
    def slips(self, request: Request) -> HttpResponse:
        """The same, as four slips to a page."""
        return self._print(render.SLIPS)

    def _print(self, layout: str) -> HttpResponse:
        listed_site(self.request)
        results: Any = self.filter_queryset(self.get_queryset())
        return render.batch_response(results.standing(), layout)

    @extend_schema(responses=file_of("application/pdf"))
    @action(detail=True)
    def pdf(self, request: Request, pk: int) -> HttpResponse:
        """The one-page report."""
        return render.response(self.get_object())
