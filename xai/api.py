"""Explanations in the REST API."""

from collections import defaultdict

from django.db.models import QuerySet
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
from diagnosis.models.slides import hiding_model
from xai import jobs
from xai.attribution.methods import METHODS
from xai.models import Explanation
from xai.serializers import CellExplanations, describe

MOST_CELLS = 60


class WhichCell(Query):
    cell = serializers.IntegerField(min_value=0, help_text="Its place in `analysis.cells`, from 0.")


class WantedMaps(Body, WhichCell):
    methods = serializers.ListField(
        child=serializers.ChoiceField(list(METHODS)),
        default=jobs.available_methods,
        help_text="By default, all that this installation can draw.",
        min_length=1,
        max_length=len(METHODS),
    )


class WhichCells(Query):
    cells = serializers.ListField(
        child=serializers.RegexField(r"\A[0-9]{1,15}:[0-9]{1,6}\Z"),
        min_length=1,
        max_length=MOST_CELLS,
        help_text="Each as FIELD:INDEX, which is a review's name for it.",
    )
    methods = serializers.ListField(
        child=serializers.ChoiceField(list(METHODS)), min_length=1, max_length=len(METHODS)
    )


class WantedCells(Body, WhichCells):
    pass


class NamedCellExplanations(CellExplanations):
    cell = serializers.CharField()


class ManyExplanations(APIView):
    """A cell that is gone, or is of another site, is left out of the answer."""

    @extend_schema(parameters=[WhichCells], responses=NamedCellExplanations(many=True))
    def get(self, request: Request) -> Response:
        """The maps of several cells."""
        wanted = WhichCells.read(request.query_params)
        return _all_described(_find(request, wanted["cells"]), wanted["methods"])

    @extend_schema(request=WantedCells, responses=NamedCellExplanations(many=True))
    def post(self, request: Request) -> Response:
        """Have the maps of several cells drawn, in this order."""
        wanted = WantedCells.read(request.data)
        cells = _find(request, wanted["cells"])
        jobs.ask(cells, wanted["methods"])
        return _all_described(cells, wanted["methods"])


class Explanations(APIView):
    @extend_schema(parameters=[WhichCell], responses=CellExplanations)
    def get(self, request: Request, pk: int) -> Response:
        """Where the classifier sees a parasite in one cell, and whether to trust that."""
        analysis = _analysis(request, pk)
        return _described(analysis, _cell(analysis, WhichCell.read(request.query_params)["cell"]))

    @extend_schema(request=WantedMaps, responses=CellExplanations)
    def post(self, request: Request, pk: int) -> Response:
        """Have a cell's maps drawn. A failed one is tried again, and one that is done is kept."""
        analysis = _analysis(request, pk)
        wanted = WantedMaps.read(request.data)
        cell = _cell(analysis, wanted["cell"])
        jobs.ask([(analysis, cell)], wanted["methods"])
        return _described(analysis, cell)


def _visible(request: Request) -> QuerySet[Field]:
    return Field.objects.restrict(person(request)).exclude(hiding_model("slide__"))


def _analysis(request: Request, field_id: int) -> Analysis:
    visible = _visible(request).select_related("analysis__bundle")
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
    return Response(describe(analysis, rows))


def _find(request: Request, names: list[str]) -> list[tuple[Analysis, int]]:
    places = [tuple(map(int, name.split(":"))) for name in names]
    fields = _visible(request).filter(pk__in={pk for pk, index in places})
    found = Analysis.objects.filter(field__in=fields).select_related("bundle")
    analyses = {each.field_id: each for each in found.defer("bundle__card")}
    return [
        (analyses[field], index)
        for field, index in places
        if field in analyses and index < len(analyses[field].cells)
    ]


def _all_described(cells: list[tuple[Analysis, int]], methods: list[str]) -> Response:
    rows = defaultdict(list)
    for row in Explanation.objects.filter(
        analysis__in={analysis for analysis, index in cells},
        cell__in={index for analysis, index in cells},
        method__in=methods,
    ):
        rows[row.analysis_id, row.cell].append(row)
    return Response(
        [
            {"cell": f"{analysis.field_id}:{index}", **describe(analysis, rows[analysis.pk, index])}
            for analysis, index in cells
        ]
    )
