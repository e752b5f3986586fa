"""Labelling and signing."""

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils.decorators import method_decorator
from django.views.decorators.gzip import gzip_page
from django_filters import ChoiceFilter
from drf_spectacular.utils import OpenApiParameter, PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.inputs import MAX_ID, Body, IdFilter, Query, SiteFilters, SwitchFilter, person
from diagnosis.api.results import ResultSerializer
from diagnosis.api.review_serializers import (
    MinimalReview,
    Progress,
    Review,
    ReviewCell,
    ReviewSummary,
    cells_of,
    minimal_review_of,
    review_of,
)
from diagnosis.models import Note, Reading
from diagnosis.results import signing
from diagnosis.review import gallery, labelling, leases, readings, totals_cache
from diagnosis.review.actions import MAX_THICK_FIELDS, SHAPES, refuse_if_huge
from diagnosis.review.state import ReviewState


def _strict(kind: str) -> type[Body]:
    """An action's shape with its `type` fixed, so that the schema can tell the shapes apart."""
    fixed = serializers.RegexField(f"^{kind}$")
    return type(f"{kind.title().replace('_', '')}Action", (Body, SHAPES[kind]), {"type": fixed})


ACTIONS = {kind: _strict(kind) for kind in SHAPES}
MINIMAL = "return=minimal"
PREFER = OpenApiParameter(
    "Prefer",
    location=OpenApiParameter.HEADER,
    description=f"With `{MINIMAL}`, the answer has only the finding and the cells that changed.",
)


class AsSeen(Body):
    version = serializers.IntegerField(help_text="The review's, as the signer saw it.")
    revision = serializers.IntegerField(help_text="The review's, as the signer saw it.")


class Signature(AsSeen):
    gametocytes_seen = serializers.BooleanField(
        allow_null=True, required=False, help_text="Required when a parasite is confirmed."
    )
    count = serializers.CharField(
        max_length=32, required=False, help_text="Required if the review has `count_choices`."
    )
    reason = serializers.CharField(
        max_length=Note.MAX_LENGTH, required=False, help_text="Required for an amendment."
    )
    told = serializers.CharField(
        max_length=Note.MAX_LENGTH, required=False, help_text="Who was told of an urgent result."
    )
    overrule_readers = serializers.BooleanField(
        required=False, help_text="For a third reader, after 409 `readers_differ`."
    )


class Preliminary(AsSeen):
    told = serializers.CharField(max_length=Note.MAX_LENGTH, help_text="Who was told.")


class Signed(serializers.Serializer):
    result = ResultSerializer(
        allow_null=True, help_text="Null while another reader is needed, and for a check."
    )


class OfField(Query):
    field_id = serializers.IntegerField(min_value=0, max_value=MAX_ID)


class Preview(Query):
    fields_read = serializers.IntegerField(
        min_value=1,
        max_value=MAX_THICK_FIELDS,
        required=False,
        help_text="Show the review as if this many thick-film fields were read. Nothing is saved.",
    )


class FieldCells(serializers.Serializer):
    version = serializers.IntegerField(help_text="The review's version when these were read.")
    cells = ReviewCell(many=True)


class ReviewFilters(SiteFilters):
    slide_id = IdFilter("slide")
    kind = ChoiceFilter(choices=Reading.Kind.choices)
    open = SwitchFilter("finished_at", "isnull")


@method_decorator(gzip_page, "dispatch")
class Reviews(ReadOnlyModelViewSet):
    """One opinion of a slide each. Those that would unblind you are not found."""

    lookup_value_converter = "int"
    queryset = Reading.objects.none()
    filterset_class = ReviewFilters

    def get_serializer_class(self) -> type[ReviewSummary]:
        return Review if self.detail else ReviewSummary

    def get_queryset(self) -> QuerySet[Reading]:
        user = person(self.request)
        return (
            Reading.objects.visible_to(user)
            .select_related("site", "finished_by")
            .defer("cached_totals")
        )

    @extend_schema(parameters=[Preview])
    def retrieve(self, request: Request, pk: int) -> Response:
        reading = self.get_object()
        readings.record_viewer(reading, person(request))
        preview = Preview.read(request.query_params)
        return Response(review_of(reading, cache_totals=False, **preview))

    @extend_schema(parameters=[OfField], responses=FieldCells)
    @action(detail=True)
    def cells(self, request: Request, pk: int) -> Response:
        """Every cell of one field, with this review's labels."""
        reading, field_id = self.get_object(), OfField.read(request.query_params)["field_id"]
        field = ReviewState(reading, [field_id]).fields.get(field_id)
        if field is None:
            raise Http404
        readings.record_viewer(reading, person(request))
        cells = field.cells.values()
        entries = (gallery.Entry(field, cell, gallery.group_of(field, cell)) for cell in cells)
        shown = cells_of(entries, totals_cache.load(reading, save_count=False))
        return Response({"version": reading.version, "cells": shown})

    @extend_schema(responses=Progress)
    @action(detail=True)
    def progress(self, request: Request, pk: int) -> Response:
        """The version and revision alone, to learn cheaply whether anything has changed."""
        return Response(Progress(self.get_object()).data)

    @extend_schema(
        parameters=[PREFER],
        request=PolymorphicProxySerializer("Action", {**ACTIONS}, "type"),
        responses=PolymorphicProxySerializer(
            "ActionAnswer", [Review, MinimalReview], None, many=False
        ),
    )
    @action(detail=True, methods=["post"], url_path="actions")
    def act(self, request: Request, pk: int) -> Response:
        """Label cells, judge a field, enter a count or undo. A stale `version` gives 409."""
        reading, body = self.get_object(), request.data
        refuse_if_huge(body)
        if isinstance(body, dict) and (shape := ACTIONS.get(str(body.get("type")))):
            shape.read(body)  # A misspelt `stage` would otherwise make a gametocyte asexual.
        applied = labelling.apply(reading, person(request), body)
        if MINIMAL in map(str.strip, request.headers.get("Prefer", "").lower().split(",")):
            return Response(minimal_review_of(applied), headers={"Preference-Applied": MINIMAL})
        return Response(review_of(applied.reading))

    @extend_schema(request=Signature, responses=Signed)
    @action(detail=True, methods=["post"])
    def sign(self, request: Request, pk: int) -> Response:
        """Sign the review, as the person whose token this is."""
        result = signing.sign(self.get_object(), person(request), **Signature.read(request.data))
        return Response(Signed({"result": result}, context={"request": request}).data)

    @extend_schema(request=Preliminary, responses={201: ResultSerializer})
    @action(detail=True, methods=["post"])
    def preliminary(self, request: Request, pk: int) -> Response:
        """Report the parasites confirmed so far. The review stays open."""
        reading, user = self.get_object(), person(request)
        result = signing.send_preliminary(reading, user, **Preliminary.read(request.data))
        return Response(ResultSerializer(result, context={"request": request}).data, 201)

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"], url_path="hand-over")
    def hand_over(self, request: Request, pk: int) -> Response:
        """A microscopist is done: the queue now offers the slide to reviewers only."""
        readings.hand_over(self.get_object(), person(request))
        return Response(status=204)

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["put"])
    def lease(self, request: Request, pk: int) -> Response:
        """Keep the slide for five more minutes. Each action does so too."""
        with transaction.atomic():
            reading = readings.lock_for_writing(self.get_object(), person(request))
        totals_cache.load(reading)  # Counting now keeps the next action quick.
        return Response(status=204)

    @extend_schema(responses={204: None})
    @lease.mapping.delete
    def release(self, request: Request, pk: int) -> Response:
        """Let others take the slide. Your labels stay."""
        leases.release(self.get_object().slide, person(request))
        return Response(status=204)
