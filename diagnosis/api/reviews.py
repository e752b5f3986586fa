"""Labelling and signing."""

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django_filters import ChoiceFilter
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.inputs import Body, IdFilter, Query, SiteFilters, SwitchFilter, person
from diagnosis.api.results import ResultSerializer
from diagnosis.api.review_serializers import Review, ReviewCell, ReviewSummary, review_of
from diagnosis.models import Note, Reading
from diagnosis.results import signing
from diagnosis.review import labelling, leases, readings
from diagnosis.review.actions import SHAPES
from diagnosis.review.state import ReviewState


def _strict(kind: str) -> type[Body]:
    """An action's shape with its `type` fixed, so that the schema can tell the shapes apart."""
    fixed = serializers.RegexField(f"^{kind}$")
    return type(f"{kind.title().replace('_', '')}Action", (Body, SHAPES[kind]), {"type": fixed})


ACTIONS = {kind: _strict(kind) for kind in SHAPES}


class AsSeen(Body):
    version = serializers.IntegerField(help_text="The review's, as the signer saw it.")
    revision = serializers.IntegerField(help_text="The review's, as the signer saw it.")


class Signature(AsSeen):
    gametocytes_seen = serializers.BooleanField(
        allow_null=True, required=False, help_text="Required when a parasite is confirmed."
    )
    reason = serializers.CharField(
        max_length=Note.MAX_LENGTH, required=False, help_text="Required for an amendment."
    )


class Preliminary(AsSeen):
    told = serializers.CharField(max_length=Note.MAX_LENGTH, help_text="Who was told.")


class Signed(serializers.Serializer):
    result = ResultSerializer(
        allow_null=True, help_text="Null while another reader is needed, and for a check."
    )


class OfField(Query):
    field_id = serializers.IntegerField()


class FieldCells(serializers.Serializer):
    cells = ReviewCell(many=True)


class ReviewFilters(SiteFilters):
    slide_id = IdFilter("slide")
    kind = ChoiceFilter(choices=Reading.Kind.choices)
    open = SwitchFilter("finished_at", "isnull")


class Reviews(ReadOnlyModelViewSet):
    """One opinion of a slide each. Those that would unblind you are not found."""

    lookup_value_converter = "int"
    queryset = Reading.objects.none()
    filterset_class = ReviewFilters

    def get_serializer_class(self) -> type[ReviewSummary]:
        return Review if self.detail else ReviewSummary

    def get_queryset(self) -> QuerySet[Reading]:
        user = person(self.request)
        return Reading.objects.visible_to(user).select_related("site", "finished_by")

    def retrieve(self, request: Request, pk: int) -> Response:
        return Response(review_of(self.get_object()))

    @extend_schema(parameters=[OfField], responses=FieldCells)
    @action(detail=True)
    def cells(self, request: Request, pk: int) -> Response:
        """Every cell of one field, with this review's labels."""
        sheet = ReviewState(self.get_object())
        field = sheet.fields.get(OfField.read(request.query_params)["field_id"])
        if field is None:
            raise Http404
        return Response(FieldCells({"cells": field.cells.values()}).data)

    @extend_schema(request=PolymorphicProxySerializer("Action", {**ACTIONS}, "type"))
    @action(detail=True, methods=["post"], url_path="actions")
    def act(self, request: Request, pk: int) -> Response:
        """Label cells, judge a field, set the species or undo. A stale `version` gives 409."""
        reading, body = self.get_object(), request.data
        if isinstance(body, dict) and (shape := ACTIONS.get(str(body.get("type")))):
            shape.read(body)  # A misspelt `stage` would otherwise make a gametocyte asexual.
        return Response(review_of(labelling.apply(reading, person(request), body)))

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
            readings.lock_for_writing(self.get_object(), person(request))
        return Response(status=204)

    @extend_schema(responses={204: None})
    @lease.mapping.delete
    def release(self, request: Request, pk: int) -> Response:
        """Let others take the slide. Your labels stay."""
        leases.release(self.get_object().slide, person(request))
        return Response(status=204)
