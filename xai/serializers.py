"""Explanations as the bench and the API send them."""

from base64 import b64encode
from collections.abc import Iterable
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from diagnosis.models import Analysis
from xai import png, reliability
from xai.attribution import maps
from xai.attribution.methods import METHODS, PAIRS
from xai.models import Explanation


@extend_schema_field(OpenApiTypes.BYTE)
class Png(serializers.Field):
    def to_representation(self, value: bytes) -> str:
        return b64encode(value).decode()


class Doubt(serializers.Serializer):
    code = serializers.ChoiceField(["flagged", "unstable", "no_parasite"])
    text = serializers.CharField()


class Map(serializers.Serializer):
    png = Png(help_text="Grey. The brighter, the more it speaks for a parasite.")
    square = serializers.ListField(
        child=serializers.FloatField(),
        help_text="x0, y0, x1, y1 of the part of the photo that the map lies over.",
    )
    classifier_score = serializers.FloatField(help_text="The chance of infection it explains.")
    stability = serializers.FloatField(help_text="Spearman's rho with the map of a noisier copy.")
    reliable = serializers.BooleanField()
    doubts = Doubt(many=True, help_text="Why it is not reliable.")


class ExplanationSerializer(serializers.Serializer):
    method = serializers.ChoiceField(list(METHODS))
    status = serializers.ChoiceField(Explanation.Status.values)
    error = serializers.CharField(allow_null=True, help_text="Why it failed.")
    map = Map(allow_null=True, help_text="Once `status` is `done`.")


class Comparison(serializers.Serializer):
    methods = serializers.ListField(child=serializers.ChoiceField(list(METHODS)))
    k = serializers.FloatField(help_text="Standard deviations above the mean.")
    reliable = serializers.BooleanField(help_text="Whether both maps are.")
    agreement = Png(help_text="White where both maps stand out.")
    disagreement = Png(help_text="White where their difference stands out.")


class CellExplanations(serializers.Serializer):
    bundle = serializers.CharField()
    explanations = ExplanationSerializer(many=True, help_text="Those drawn or asked for.")
    comparisons = Comparison(many=True, help_text="Of each pair of methods that are both done.")


def describe(analysis: Analysis, rows: Iterable[Explanation]) -> dict[str, Any]:
    """One cell's explanations."""
    by_method = {row.method: row for row in rows}
    explanations = [_explanation(by_method[m], analysis) for m in METHODS if m in by_method]
    drawn = {each["method"]: each["map"] for each in explanations if each["map"]}
    comparisons = [
        _comparison(pair, drawn, k)
        for pair in PAIRS
        if drawn.keys() >= set(pair)
        for k in maps.STRICTNESS
    ]
    described = {"explanations": explanations, "comparisons": comparisons}
    return dict(CellExplanations({"bundle": analysis.bundle.name, **described}).data)


def _explanation(row: Explanation, analysis: Analysis) -> dict[str, Any]:
    doubts = reliability.doubts(row, analysis.flags)
    drawn = {
        "png": row.heat,
        "square": row.square,
        "classifier_score": row.classifier_score,
        "stability": row.stability,
        "reliable": not doubts,
        "doubts": doubts,
    }
    return {
        "method": row.method,
        "status": row.status,
        "error": row.get_failure_display() or None,
        "map": drawn if row.status == Explanation.Status.DONE else None,
    }


def _comparison(pair: tuple[str, str], drawn: dict[str, Any], k: float) -> dict[str, Any]:
    first, second = (png.decode(drawn[method]["png"]) for method in pair)
    return {
        "methods": pair,
        "k": k,
        "reliable": all(drawn[method]["reliable"] for method in pair),
        "agreement": png.encode(maps.agreement(first, second, k)),
        "disagreement": png.encode(maps.disagreement(first, second, k)),
    }
