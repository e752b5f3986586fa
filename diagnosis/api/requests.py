"""Registering a request, and the day's work."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.api.inputs import OfSite, code_field, find_site, person
from diagnosis.api.patients import PatientDetails
from diagnosis.api.repeats import Reminder
from diagnosis.api.slides import AskedDetails, SlideSerializer, slides_for
from diagnosis.intake import requests, today

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    str,
    OpenApiParameter.HEADER,
    description="Yours to choose. The same key and body give the same slide, with 200.",
)


class NewRequest(AskedDetails, PatientDetails):
    site = code_field()
    patient = code_field(required=False, help_text="Left out, a new patient gets a new code.")
    code = code_field(required=False, help_text="Left out, the slide gets the next lab number.")
    born_on_is_estimate = None  # type: ignore[assignment]
    rapid_test_alone = serializers.BooleanField(
        required=False, help_text="Issue `rapid_test` as the result. No film will be read."
    )


class WaitingSlide(serializers.Serializer):
    id = serializers.IntegerField()
    code = serializers.CharField()
    patient = serializers.CharField(source="patient.code")


class UrgentResult(serializers.Serializer):
    id = serializers.IntegerField()
    slide = serializers.CharField(source="slide.code")
    patient = serializers.CharField(source="slide.patient.code")


class DaysWork(serializers.Serializer):
    """Each list holds its first eight."""

    received = serializers.IntegerField()
    signed = serializers.IntegerField()
    to_read_count = serializers.IntegerField()
    to_read = WaitingSlide(many=True)
    urgent_slides_count = serializers.IntegerField()
    urgent_slides = WaitingSlide(many=True)
    urgent_results_count = serializers.IntegerField()
    urgent_results = UrgentResult(many=True)
    due_count = serializers.IntegerField()
    due = Reminder(many=True)


@extend_schema(
    request=NewRequest,
    parameters=[IDEMPOTENCY_KEY],
    responses={200: SlideSerializer, 201: SlideSerializer},
)
@api_view(["POST"])
def create(request: Request) -> Response:
    """Register a request: find or create the patient, and give the slide a lab number.

    A likely duplicate, or details that differ from a known patient's, give 409 until confirmed.
    """
    values = NewRequest.read(request.data)
    site, user = find_site(request, values.pop("site")), person(request)
    key = request.headers.get("Idempotency-Key", "")
    slide, is_new = requests.create(site, user, key=key, **values)
    shown = get_object_or_404(slides_for(user), pk=slide.pk)
    return Response(SlideSerializer(shown).data, 201 if is_new else 200)


@extend_schema(parameters=[OfSite], responses=DaysWork)
@api_view(["GET"])
def days_work(request: Request) -> Response:
    """What the home page shows: slides to read, urgent ones, and smears that are due."""
    site = find_site(request, OfSite.read(request.query_params)["site"])
    return Response(DaysWork(today.work(site, person(request))).data)


urlpatterns = [
    path("requests/", create, name="api-requests"),
    path("today/", days_work, name="api-today"),
]
