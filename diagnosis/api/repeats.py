"""Reminders to repeat a smear in which nothing was seen, or to follow up an urgent one."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.api.inputs import Body, OfSite, find_site, person
from diagnosis.models import Slide
from diagnosis.patients import reminders
from diagnosis.patients.models import Dismissal


class Reminder(serializers.Serializer):
    patient = serializers.CharField(source="slide.patient.code")
    patient_id = serializers.IntegerField(source="slide.patient_id")
    slide = serializers.CharField(source="slide.code")
    slide_id = serializers.IntegerField(source="slide.pk")
    due_at = serializers.DateTimeField()
    number = serializers.IntegerField(help_text="Of the smear to take, in its series.")
    is_follow_up = serializers.BooleanField(help_text="It follows an urgent result.")


class Reminders(serializers.Serializer):
    results = Reminder(many=True)


class RepeatDismissal(Body):
    reason = serializers.ChoiceField(Dismissal.Reason.choices)


@extend_schema(parameters=[OfSite], responses=Reminders)
@api_view(["GET"])
def pending(request: Request) -> Response:
    """All of a site's open reminders to take a smear, the earliest first."""
    site = find_site(request, OfSite.read(request.query_params)["site"])
    return Response(Reminders({"results": reminders.pending(site, person(request))}).data)


@extend_schema(request=RepeatDismissal, responses={204: None})
@api_view(["POST"])
def dismiss(request: Request, pk: int) -> Response:
    """Close the reminder that follows this slide, with no new smear."""
    slide = get_object_or_404(Slide.objects.restrict(request.user), pk=pk)
    reminders.dismiss(slide, person(request), **RepeatDismissal.read(request.data))
    return Response(status=204)
