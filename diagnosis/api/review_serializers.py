"""A review as the API shows it: a reading with its cells, its finding and what blocks signing."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from diagnosis.analysis import flags
from diagnosis.films.parasitaemia import Finding
from diagnosis.models import Field, Label, Outcome, Reading, Species, Stage
from diagnosis.results import signing, wording
from diagnosis.review import blockers
from diagnosis.review.actions import ManualCount
from diagnosis.review.state import ReadCell, ReadField, ReviewState


def box_field() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.IntegerField(),
        min_length=4,
        max_length=4,
        help_text="x0, y0, x1, y1, in pixels of the upright, full-size photo.",
    )


class Flag(serializers.Serializer):
    code = serializers.CharField()
    name = serializers.CharField()
    advice = serializers.CharField(help_text="How to take a better photo.")


class FindingSerializer(serializers.Serializer):
    """Only cells that a reviewer confirmed count. The ranges are 95% intervals."""

    outcome = serializers.ChoiceField(Outcome.choices)
    headline = serializers.SerializerMethodField()
    details = serializers.SerializerMethodField(help_text="Show these with the headline.")
    urgent = serializers.BooleanField()
    red_cells = serializers.IntegerField()
    asexual = serializers.IntegerField()
    gametocytes = serializers.IntegerField()
    unsure = serializers.IntegerField()
    percent = serializers.FloatField(allow_null=True)
    percent_low = serializers.FloatField(allow_null=True)
    percent_high = serializers.FloatField(allow_null=True)
    per_ul = serializers.IntegerField(allow_null=True)
    per_ul_low = serializers.IntegerField(allow_null=True)
    per_ul_high = serializers.IntegerField(allow_null=True)
    red_cells_per_ul = serializers.IntegerField()
    missed_per_ul = serializers.IntegerField(
        allow_null=True, help_text="With no parasite: the density that could have been missed."
    )
    inconclusive_because = serializers.CharField()

    def get_headline(self, finding: Finding) -> str:
        return wording.headline(finding)

    def get_details(self, finding: Finding) -> list[str]:
        return wording.details(finding)


class ReviewCell(serializers.Serializer):
    id = serializers.CharField(source="ref", help_text="What actions call this cell.")
    field_id = serializers.IntegerField()
    box = box_field()
    name = serializers.ChoiceField(Label.Name.choices)
    stage = serializers.ChoiceField(Stage.choices, allow_blank=True)
    source = serializers.ChoiceField(Label.Source.choices)  # type: ignore[assignment]
    p_infected = serializers.FloatField(allow_null=True)
    undecided = serializers.BooleanField(source="is_undecided")


class ReviewField(serializers.Serializer):
    id = serializers.IntegerField(source="field.pk")
    number = serializers.IntegerField(source="field.number")
    status = serializers.ChoiceField(Field.Status.choices, source="field.status")
    counted = serializers.BooleanField(source="is_counted")
    warnings = serializers.SerializerMethodField()
    verdict = serializers.CharField(source="verdict.name", allow_null=True)
    reason = serializers.CharField(source="verdict.reason", allow_null=True)

    @extend_schema_field(Flag(many=True))
    def get_warnings(self, each: ReadField) -> list[dict[str, str]]:
        return flags.describe(each.analysis.warnings if each.analysis else [])


class Blocker(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    field_id = serializers.IntegerField(source="field", allow_null=True)


class ReviewSummary(serializers.Serializer):
    id = serializers.IntegerField()
    site = serializers.CharField(source="site.code")
    slide_id = serializers.SerializerMethodField(help_text="Null in an open check or practice.")
    kind = serializers.ChoiceField(Reading.Kind.choices)
    version = serializers.IntegerField(help_text="Goes up with each action.")
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)
    finished_by = serializers.CharField(allow_null=True)

    def get_slide_id(self, reading: Reading) -> int | None:
        replayed = reading.kind in (Reading.Kind.CROSS_CHECK, Reading.Kind.PRACTICE)
        return None if replayed and not reading.finished_at else reading.slide_id


class Review(ReviewSummary):
    revision = serializers.IntegerField(
        source="slide.revision", help_text="Goes up when the slide's fields or details change."
    )
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices))
    manual_count = ManualCount(allow_null=True)
    finding = serializers.SerializerMethodField(help_text="The count so far: not a result.")
    blockers = serializers.SerializerMethodField(help_text="What stands in the way of signing.")
    field_verdicts = serializers.SerializerMethodField()
    cells = serializers.SerializerMethodField(
        help_text="Suspect, doubtful and labelled cells, most likely first."
    )

    @property
    def sheet(self) -> ReviewState:
        sheet: ReviewState = self.context["sheet"]
        return sheet

    @extend_schema_field(FindingSerializer)
    def get_finding(self, reading: Reading) -> Any:
        finding = signing.finding_of(reading) if reading.finding else self.sheet.finding
        return FindingSerializer(finding).data

    @extend_schema_field(Blocker(many=True))
    def get_blockers(self, reading: Reading) -> Any:
        return Blocker([] if reading.finished_at else blockers.find(self.sheet), many=True).data

    @extend_schema_field(ReviewField(many=True))
    def get_field_verdicts(self, reading: Reading) -> Any:
        return ReviewField(self.sheet.fields.values(), many=True).data

    @extend_schema_field(ReviewCell(many=True))
    def get_cells(self, reading: Reading) -> Any:
        cells = [cell for each in self.sheet.counted_fields for cell in _worth_a_look(each)]
        cells.sort(key=lambda cell: -(1 if cell.p_infected is None else cell.p_infected))
        return ReviewCell(cells, many=True).data


def review_of(reading: Reading) -> Any:
    """Read afresh, so that the version and revision are those of the cells beside them."""
    reading = Reading.objects.select_related("site", "slide__site", "finished_by").get(
        pk=reading.pk
    )
    return Review(reading, context={"sheet": ReviewState(reading)}).data


def _worth_a_look(each: ReadField) -> list[ReadCell]:
    doubt = each.analysis.bundle.doubt_threshold if each.analysis else 1
    return [
        cell
        for cell in each.cells.values()
        if cell.is_undecided or cell.key in each.labels or (cell.p_infected or 0) >= doubt
    ]
