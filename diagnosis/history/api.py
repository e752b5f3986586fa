"""The audit trail and a slide's history, in the language of Accept-Language."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.api.conventions import Pages
from diagnosis.api.inputs import OfSite, find_site, person
from diagnosis.api.schema import file_of
from diagnosis.history import export, selection, wording
from diagnosis.models import Slide
from diagnosis.models.slides import MAX_SEARCH_LENGTH
from labsite.models import Role, Site


class TrailQuery(OfSite):
    q = serializers.CharField(
        required=False,
        max_length=MAX_SEARCH_LENGTH,
        help_text="A slide's code, or a patient's code or name.",
    )
    action = serializers.CharField(required=False, max_length=64)
    person = serializers.CharField(required=False, max_length=150, help_text="A username.")
    since = serializers.DateField(required=False)
    until = serializers.DateField(required=False)


class TrailPageQuery(TrailQuery):
    cursor = serializers.CharField(required=False)
    limit = serializers.IntegerField(required=False, min_value=1, max_value=Pages.max_page_size)


class EventSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField(source="entry.at")
    action = serializers.CharField(source="entry.action", help_text="Stable, for programs.")
    username = serializers.CharField(source="entry.actor.username", allow_null=True)
    who = serializers.CharField()
    what = serializers.CharField()
    details = serializers.ListField(source="lines", child=serializers.CharField())
    slide = serializers.CharField(source="slide.code", allow_null=True)
    slide_id = serializers.IntegerField(source="slide.pk", allow_null=True)
    patient = serializers.CharField(source="patient.code", allow_null=True)


class History(serializers.Serializer):
    results = EventSerializer(many=True)


class TrailPage(History):
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)


@extend_schema(parameters=[TrailPageQuery], responses=TrailPage, tags=["audit"])
@api_view(["GET"])
def trail(request: Request) -> Response:
    """A site's audit trail, newest first. For admins."""
    filters = TrailPageQuery.read(request.query_params)
    site = find_site(request, filters.pop("site"), Role.ADMIN)
    filters = {name: value for name, value in filters.items() if name not in ("cursor", "limit")}
    pages = Pages()
    page = pages.paginate_queryset(selection.trail(site, person(request), **filters), request)
    return pages.get_paginated_response(EventSerializer(_events(page, site), many=True).data)


@extend_schema(parameters=[TrailQuery], responses=file_of("text/csv"), tags=["audit"])
@api_view(["GET"])
def trail_csv(request: Request) -> HttpResponse:
    """A site's audit trail as a spreadsheet, oldest first. For admins."""
    filters = TrailQuery.read(request.query_params)
    site, user = find_site(request, filters.pop("site"), Role.ADMIN), person(request)
    return export.as_csv(selection.trail(site, user, **filters), site, user)


@extend_schema(responses=History)
@api_view(["GET"])
def slide_history(request: Request, pk: int) -> Response:
    """All that was done to a slide, oldest first."""
    slide = get_object_or_404(Slide.objects.visible_to(person(request)), pk=pk)
    entries = list(selection.of_slide(slide, person(request)))
    return Response(History({"results": _events(entries, slide.site)}).data)


def _events(entries: list[Any], site: Site) -> list[wording.Event]:
    with timezone.override(site.zone):
        return wording.describe(entries)
