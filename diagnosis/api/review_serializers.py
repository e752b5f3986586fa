"""A review as the API shows it: a reading with its cells, its finding and what blocks signing."""

from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from diagnosis import films, signals
from diagnosis.analysis import flags
from diagnosis.api.findings import FindingSerializer
from diagnosis.models import Field, Label, Outcome, Reading, Species, Stage
from diagnosis.results import direct, snapshot, wording
from diagnosis.review import blockers, gallery, readings, totals_cache
from diagnosis.review.actions import ThickTotals, ThinTotals
from diagnosis.review.labelling import Applied
from diagnosis.review.state import REMOVED, ReadCell, ReadField, ReviewState
from diagnosis.review.totals import Totals
from labsite.models import User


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


class ReviewCell(serializers.Serializer):
    id = serializers.CharField(help_text="What actions call this cell.")
    field_id = serializers.IntegerField()
    box = box_field()
    name = serializers.ChoiceField(Label.Name.choices)
    stage = serializers.ChoiceField(Stage.choices, allow_blank=True)
    source = serializers.ChoiceField(Label.Source.choices)  # type: ignore[assignment]
    author = serializers.CharField(allow_null=True, help_text="Who gave the label.")
    how = serializers.ChoiceField(
        Label.How.choices, allow_blank=True, help_text="Labelled on its own, or as one of many."
    )
    singly = serializers.BooleanField(help_text="Confirmed as a parasite on its own.")
    model_name = serializers.CharField(help_text="The model's label. Empty for an added cell.")
    p_infected = serializers.FloatField(allow_null=True)
    suggestion = serializers.CharField(help_text="A stage or kind that the model suggests.")
    undecided = serializers.BooleanField(
        help_text="A reviewer must decide it now. Deciding all of these may bring more."
    )
    asked = serializers.BooleanField(help_text="It is on a page so far, decided or not.")
    shared = serializers.BooleanField(help_text="Another photo shows it too, and counts it.")
    group = serializers.ChoiceField(
        gallery.GROUPS,
        allow_blank=True,
        help_text="A white cell is `counted` in a thick film and `other` in a thin one. "
        "The `reserve` has the cells that the sample leaves out.",
    )
    tile = serializers.IntegerField(
        allow_null=True, help_text="Its place among the field's stored tiles, for the bench."
    )


def cells_of(entries: Iterable[gallery.Entry], totals: Totals) -> list[dict[str, Any]]:
    """Build `ReviewCell`s directly, since a serializer takes too long over thousands of them."""
    entries = list(entries)
    authors = User.objects.in_bulk({entry.cell.author_id for entry in entries} - {None})
    return [_cell(*entry, authors.get(entry.cell.author_id), totals) for entry in entries]


def _cell(
    field: ReadField, cell: ReadCell, group: str, author: User | None, totals: Totals
) -> dict[str, Any]:
    suggestion, tile = "", None
    if field.analysis and cell.p_infected is not None:
        index = int(cell.key)
        proposed = field.analysis.model_cells[index]
        suggestion = proposed.suggestion
        if list(proposed.box) == cell.box and index in field.analysis.tiled:
            tile = field.analysis.tiled.index(index)
    return {
        "id": cell.ref,
        "field_id": cell.field_id,
        "box": cell.box,
        "name": cell.name,
        "stage": cell.stage,
        "source": cell.source,
        "author": str(author) if author else None,
        "how": cell.how,
        "singly": cell.singly,
        "model_name": cell.model_name,
        "p_infected": cell.p_infected,
        "suggestion": suggestion,
        "undecided": cell.ref in totals.undecided,
        "asked": cell.ref in totals.asked,
        "shared": cell.is_shared,
        "group": group,
        "tile": tile,
    }


class ReviewField(serializers.Serializer):
    id = serializers.IntegerField(source="field.pk")
    number = serializers.IntegerField(source="field.number")
    status = serializers.ChoiceField(Field.Status.choices, source="field.status")
    film = serializers.CharField(source="field.film")
    failure = serializers.SerializerMethodField()
    width = serializers.IntegerField(source="field.width")
    height = serializers.IntegerField(source="field.height")
    white_cell_width = serializers.IntegerField(
        source="analysis.white_cell_width", default=0, help_text="In a thick film's pixels, or 0."
    )
    photo_deleted_at = serializers.DateTimeField(source="field.photo_deleted_at", allow_null=True)
    counted = serializers.BooleanField(source="is_counted")
    warnings = serializers.SerializerMethodField()
    verdict = serializers.CharField(source="verdict.name", allow_null=True)
    reason = serializers.CharField(source="verdict.reason", allow_null=True)
    parasites = serializers.SerializerMethodField(help_text="Confirmed, even if it is rejected.")
    unsure = serializers.SerializerMethodField(help_text="A reviewer's, even if it is rejected.")
    undecided = serializers.SerializerMethodField(help_text="Suspects, even if it is rejected.")

    @extend_schema_field(Flag(many=True))
    def get_warnings(self, each: ReadField) -> list[dict[str, str]]:
        return flags.describe(each.flags)

    def get_failure(self, each: ReadField) -> str:
        return each.field.get_failure_display() if each.field.failure else ""

    def get_parasites(self, each: ReadField) -> int:
        return sum(cell.is_parasite for cell in each.notable.values())

    def get_unsure(self, each: ReadField) -> int:
        return sum(cell.is_unsure for cell in each.notable.values())

    def get_undecided(self, each: ReadField) -> int:
        return sum(cell.is_unjudged for cell in each.notable.values())


class Blocker(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    field_id = serializers.IntegerField(source="field", allow_null=True)


class CountChoice(serializers.Serializer):
    id = serializers.CharField()
    text = serializers.CharField()
    urgent = serializers.BooleanField(help_text="The result is urgent if this one is chosen.")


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
        is_hidden = reading.kind in Reading.ANONYMOUS and not reading.finished_at
        return None if is_hidden else reading.slide_id


class Progress(serializers.Serializer):
    """How far a review has come, which tells a client whether its own copy is up to date."""

    id = serializers.IntegerField()
    version = serializers.IntegerField(help_text="Goes up with each action.")
    revision = serializers.IntegerField(
        source="slide.revision", help_text="Goes up when the slide's fields or details change."
    )


class Review(ReviewSummary, Progress):
    slide = serializers.SerializerMethodField(help_text="Null in a cross-check or practice.")
    patient = serializers.SerializerMethodField(help_text="Null in a cross-check or practice.")
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices))
    stages = serializers.DictField(
        child=serializers.ListField(child=serializers.ChoiceField(Stage.choices)),
        help_text="The stages seen of each species.",
    )
    species_proposed_by = serializers.SerializerMethodField(
        help_text="The microscopist who named the species. Null if a reviewer did, or nobody."
    )
    manual_count = ThinTotals(allow_null=True)
    thick_count = ThickTotals(allow_null=True)
    comment = serializers.SerializerMethodField()
    finding = serializers.SerializerMethodField(help_text="The count so far: not a result.")
    cautions = serializers.SerializerMethodField(help_text="Show these before signing.")
    count_choices = serializers.SerializerMethodField(
        help_text="Counts that differ greatly. If there are any, sign with the id of one."
    )
    blockers = serializers.SerializerMethodField(help_text="What stands in the way of signing.")
    paged = serializers.SerializerMethodField(help_text="Its cells are asked about page by page.")
    second_look = serializers.SerializerMethodField(
        help_text="The eye found no parasite, so only the best suspects are asked about."
    )
    field_verdicts = serializers.SerializerMethodField()
    cells = serializers.SerializerMethodField(
        help_text="Suspects, doubtful cells, white cells and unexplained objects, labelled cells."
    )

    @property
    def state(self) -> ReviewState:
        state: ReviewState = self.context["state"]
        return state

    def get_slide(self, reading: Reading) -> str | None:
        return None if reading.kind in Reading.ANONYMOUS else reading.slide.code

    def get_patient(self, reading: Reading) -> str | None:
        return None if reading.kind in Reading.ANONYMOUS else reading.slide.patient.code

    def get_species_proposed_by(self, reading: Reading) -> str | None:
        proposer = readings.species_proposer(reading) if reading.species else None
        return str(proposer) if proposer else None

    def get_paged(self, reading: Reading) -> bool:
        return self.state.totals.is_paged

    def get_second_look(self, reading: Reading) -> bool:
        totals = self.state.totals
        return bool(totals.second_look) and totals.asked.keys() == {
            c.ref for c in totals.second_look
        }

    def get_comment(self, reading: Reading) -> str:
        return reading.comment.text if reading.comment else ""

    @extend_schema_field(FindingSerializer)
    def get_finding(self, reading: Reading) -> Any:
        return FindingSerializer(self._finding(reading)).data

    def _finding(self, reading: Reading) -> films.Finding:
        return reading.opinion.finding if reading.finding else self.state.finding

    def get_cautions(self, reading: Reading) -> list[str]:
        finding = self._finding(reading)
        taken: dict[str, Any] = {**snapshot.take(self.state, finding), "undecided": 0}
        if not reading.is_diagnostic:  # Another test would give the answer away.
            taken |= {"rapid_test": ""}
        found = wording.cautions(finding, taken)
        is_clear = finding.outcome == Outcome.NONE_SEEN
        if reading.is_diagnostic and is_clear and direct.has_reactive_test(reading.slide):
            found.append(_("The film and the rapid test disagree. Look again before you sign."))
        answers = signals.signing_shown.send(Reading, reading=reading, finding=finding)
        return found + [text for _receiver, text in answers if text]

    @extend_schema_field(CountChoice(many=True))
    def get_count_choices(self, reading: Reading) -> Any:
        totals = self.state.totals
        return [
            {
                "id": count.id,
                "text": wording.count_line(count, totals.finding),
                "urgent": totals.finding_by(count.id).urgent,
            }
            for count in ([] if reading.finished_at else films.disputed(totals.finding.counts))
        ]

    @extend_schema_field(Blocker(many=True))
    def get_blockers(self, reading: Reading) -> Any:
        return Blocker([] if reading.finished_at else blockers.find(self.state), many=True).data

    @extend_schema_field(ReviewField(many=True))
    def get_field_verdicts(self, reading: Reading) -> Any:
        return ReviewField(self.state.fields.values(), many=True).data

    @extend_schema_field(ReviewCell(many=True))
    def get_cells(self, reading: Reading) -> Any:
        return cells_of(gallery.entries(self.state), self.state.totals)


class MinimalReview(Progress):
    """The answer to an action that was sent with `Prefer: return=minimal`."""

    finding = FindingSerializer()
    cells = ReviewCell(many=True, help_text="Those that changed. A deleted one is `removed`.")
    recounted = serializers.BooleanField(
        required=False,
        help_text="Present if other cells changed too, as with a new page: read the review again.",
    )


def review_of(reading: Reading, *, cache_totals: bool = True, fields_read: int = 0) -> Any:
    """Reload and serialize a reading, so that its version and revision match its cells.

    `fields_read` shows it as it would be with that many thick-film fields, and saves nothing.
    """
    related = ("site", "slide__site", "slide__patient__identity", "finished_by", "comment")
    reading = Reading.objects.select_related(*related).get(pk=reading.pk)
    if fields_read:
        counted = reading.thick_count or {"white_cells": 0, "asexual": 0, "gametocytes": 0}
        reading.thick_count = counted | {"fields": fields_read}
    state = ReviewState(reading)
    if cache_totals:
        totals_cache.save(state.totals)
    return Review(reading, context={"state": state}).data


def minimal_review_of(applied: Applied) -> dict[str, Any]:
    entries = []
    for ref in applied.changed_cells:
        field_id, key = ref.split(":")
        if field := applied.state.fields.get(int(field_id)):
            cell = field.cells.get(key) or ReadCell(int(field_id), key, [0] * 4, REMOVED, "", None)
            entries.append(gallery.Entry(field, cell, gallery.group_of(field, cell)))
    return {
        **Progress(applied.reading).data,
        "finding": FindingSerializer(applied.totals.finding).data,
        "cells": cells_of(entries, applied.totals),
        **({"recounted": True} if applied.recounted else {}),
    }
