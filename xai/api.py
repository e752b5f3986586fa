"""A cell's explanations, in the REST API."""

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from diagnosis.api.inputs import Body, Query, person
from diagnosis.exceptions import Conflict, Refused
from diagnosis.models import Analysis, Field
from xai import jobs
from xai import serializers as shapes
from xai.attribution.methods import METHODS
from xai.models import Explanation


class WhichCell(Query):
    cell = serializers.IntegerField(min_value=0, help_text="Its place in `analysis.cells`, from 0.")


class WantedMaps(Body, WhichCell):
    methods = serializers.ListField(
        child=serializers.ChoiceField(list(METHODS)),
        default=list(METHODS),
        min_length=1,
        max_length=len(METHODS),
    )


class Explanations(APIView):
    @extend_schema(parameters=[WhichCell], responses=shapes.CellExplanations)
    def get(self, request: Request, pk: int) -> Response:
        """Where the classifier sees a parasite in one cell, and whether to trust that."""
        analysis = _analysis(request, pk)
        return _described(analysis, _cell(analysis, WhichCell.read(request.query_params)["cell"]))

    @extend_schema(request=WantedMaps, responses=shapes.CellExplanations)
    def post(self, request: Request, pk: int) -> Response:
        """Have a cell's maps drawn. A failed one is tried again, and one that is done is kept."""
        analysis = _analysis(request, pk)
        wanted = WantedMaps.read(request.data)
        cell = _cell(analysis, wanted["cell"])
        jobs.ask([(analysis, cell)], wanted["methods"])
        return _described(analysis, cell)


def _analysis(request: Request, field_id: int) -> Analysis:
    visible = Field.objects.restrict(person(request)).select_related("analysis__bundle")
    field = get_object_or_404(visible, pk=field_id)
    if not hasattr(field, "analysis"):
        raise Conflict("not_analysed", _("This field has not been analysed."))
    return field.analysis


def _cell(analysis: Analysis, index: int) -> int:
    if index >= len(analysis.cells):
        raise Refused("no_such_cell", _("The models found no cell with this number."))
    return index


def _described(analysis: Analysis, cell: int) -> Response:
    rows = Explanation.objects.filter(analysis=analysis, cell=cell)
    return Response(shapes.describe(analysis, rows))
