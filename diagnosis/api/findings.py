"""A finding as the API shows it: the whole slide's figures, and each film's own count."""

from typing import Any

from rest_framework import serializers

from diagnosis.films import FILMS, Finding
from diagnosis.films.thick import ENTERED, EYEPIECE, PHOTOS
from diagnosis.films.thin import NOT_READ
from diagnosis.models import Outcome
from diagnosis.results import wording


class Density(serializers.Serializer):
    outcome = serializers.ChoiceField(Outcome.choices)
    per_ul = serializers.IntegerField(
        allow_null=True, help_text="Asexual parasites per µL. Null if they were not counted."
    )
    per_ul_low = serializers.IntegerField(allow_null=True)
    per_ul_high = serializers.IntegerField(allow_null=True)
    inconclusive_because = serializers.CharField()


class ThinFigures(serializers.Serializer):
    red_cells = serializers.IntegerField()
    asexual = serializers.IntegerField()
    gametocytes = serializers.IntegerField()
    unsure = serializers.IntegerField()
    percent = serializers.FloatField(allow_null=True)
    percent_low = serializers.FloatField(allow_null=True)
    percent_high = serializers.FloatField(allow_null=True)
    red_cells_per_ul = serializers.IntegerField()


def _missed() -> serializers.IntegerField:
    return serializers.IntegerField(
        allow_null=True, help_text="The density that a thin film alone could have missed."
    )


class ThinFilm(Density, ThinFigures):
    missed_per_ul = _missed()


class ThickFilm(Density):
    method = serializers.ChoiceField([EYEPIECE, PHOTOS, ENTERED])
    white_cells = serializers.IntegerField()
    asexual = serializers.IntegerField()
    gametocytes = serializers.IntegerField()
    unsure = serializers.IntegerField()
    gametocytes_per_ul = serializers.IntegerField(allow_null=True)
    white_cells_per_ul = serializers.IntegerField()

    def get_fields(self) -> dict[str, Any]:
        # Declared here, because `fields` is an attribute of every serializer.
        return {"fields": serializers.IntegerField(), **super().get_fields()}


class FilmCounts(serializers.Serializer):
    """Null for a film that was not read."""

    thin = ThinFilm(allow_null=True)
    thick = ThickFilm(allow_null=True)


class FindingSerializer(Density, ThinFigures):
    """The whole slide, by what a reviewer confirmed or counted. The ranges are 95% intervals.

    `red_cells`, `asexual`, `gametocytes`, `unsure` and the percentages repeat `films.thin`.
    """

    urgent = serializers.BooleanField()
    headline = serializers.CharField()
    brief = serializers.CharField(help_text="The density, or what the outcome rests on.")
    details = serializers.ListField(
        child=serializers.CharField(), help_text="Show these with the headline."
    )
    tone = serializers.CharField(help_text="danger, warning, info or success.")
    density_from = serializers.ChoiceField(list(FILMS), allow_blank=True)
    has_gametocytes = serializers.BooleanField()
    missed_per_ul = _missed()
    films = FilmCounts()

    def to_representation(self, finding: Finding) -> dict[str, Any]:
        words = {
            "headline": wording.headline(finding),
            "brief": wording.brief(finding),
            "details": wording.details(finding),
            "tone": wording.tone(finding),
        }
        thin = ThinFigures(finding.films.thin or NOT_READ).data
        rest = {name: getattr(finding, name) for name in self.fields.keys() - {*words, *thin}}
        return super().to_representation({**words, **thin, **rest})
