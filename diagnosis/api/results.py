from datetime import datetime
from typing import Any

from django.db.models import F, QuerySet
from django.http import HttpResponse
from django_filters import ChoiceFilter, IsoDateTimeFilter
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.reverse import reverse
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.findings import FindingSerializer
from diagnosis.api.inputs import CodeFilter, IdFilter, SiteFilters, SwitchFilter, person
from diagnosis.api.review_serializers import box_field
from diagnosis.api.schema import file_of
from diagnosis.models import Outcome, Result, Species
from diagnosis.reporting.fhir import bundle
from diagnosis.results import wording
from diagnosis.results.pdf import render

FHIR_BUNDLE = {(200, bundle.MEDIA_TYPE): OpenApiTypes.OBJECT}


class ExampleCell(serializers.Serializer):
    field_id = serializers.IntegerField(source="field")
    box = box_field()
    name = serializers.CharField()
    stage = serializers.CharField()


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
    awaits_amendment = serializers.BooleanField(source="slide.awaits_amendment")
    finding = FindingSerializer()
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices))
    cautions = serializers.SerializerMethodField(help_text="Show these with the finding.")
    method = serializers.ChoiceField(["photos", "manual"], source="snapshot.method")
    bundles = serializers.ListField(child=serializers.CharField(), source="snapshot.bundles")
    examples = serializers.SerializerMethodField()
    requester = serializers.CharField(source="snapshot.requester")
    collected_at = serializers.SerializerMethodField()
    thick_film = serializers.CharField(source="snapshot.thick_film")
    thick_film_per_ul = serializers.IntegerField(
        source="snapshot.thick_film_per_ul", allow_null=True
    )
    rapid_test = serializers.CharField(source="snapshot.rapid_test")
    signed_at = serializers.DateTimeField()
    signer = serializers.CharField()
    cosigner = serializers.CharField(allow_null=True)
    note = serializers.CharField(
        source="note.text", allow_null=True, help_text="Why it was amended, or who was told."
    )
    pdf_url = serializers.SerializerMethodField()
    fhir_url = serializers.SerializerMethodField()

    def get_current(self, result: Result) -> bool:
        return result.slide.result_id == result.pk

    def get_collected_at(self, result: Result) -> datetime | None:
        return wording.collected_at(result)

    def get_cautions(self, result: Result) -> list[str]:
        return wording.cautions(result.finding, result.snapshot)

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
    outcome = ChoiceFilter(choices=Outcome.choices)
    urgent = SwitchFilter()
    current = SwitchFilter(method="by_currency", help_text="Each slide's latest signed result.")
    signed_after = IsoDateTimeFilter("signed_at", "gte")
    signed_before = IsoDateTimeFilter("signed_at", "lt")

    def by_currency(self, results: QuerySet[Result], name: str, current: bool) -> QuerySet[Result]:
        return (results.filter if current else results.exclude)(slide__result=F("pk"))


class Results(ReadOnlyModelViewSet):
    """What a person signed. A result never changes: an amendment is a new version."""

    lookup_value_converter = "int"
    queryset = Result.objects.none()
    serializer_class = ResultSerializer
    filterset_class = ResultFilters

    def get_queryset(self) -> QuerySet[Result]:
        return Result.objects.visible_to(person(self.request)).select_related(
            "site", "slide", "patient__identity", "signer", "cosigner", "note"
        )

    @extend_schema(responses=file_of("application/pdf"))
    @action(detail=True)
    def pdf(self, request: Request, pk: int) -> HttpResponse:
        """The one-page report."""
        return render.response(self.get_object())

    @extend_schema(responses=FHIR_BUNDLE)
    @action(detail=True)
    def fhir(self, request: Request, pk: int) -> HttpResponse:
        """This version, as a FHIR R4 bundle."""
        return bundle.response(bundle.of_result(self.get_object()), f"result-{pk}")
