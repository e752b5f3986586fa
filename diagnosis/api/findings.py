"""A finding as the API shows it: the whole slide's figures, and each film's own count."""

from typing import Any

from rest_framework import serializers

from diagnosis.films import FILMS, Finding
from diagnosis.films.film import METHODS
from diagnosis.models import Outcome
from diagnosis.models.results import RESULT_OUTCOMES
from diagnosis.results import wording


class Density(serializers.Serializer):
    outcome = serializers.ChoiceField(Outcome.choices)
    per_ul = serializers.IntegerField(
        allow_null=True, help_text="Asexual parasites per µL. Null if they were not counted."
    )
    per_ul_low = serializers.IntegerField(allow_null=True)
    per_ul_high = serializers.IntegerField(allow_null=True)
    inconclusive_because = serializers.CharField()


class Sample(serializers.Serializer):
    """The reviewer judged some of the cells, and the count is an estimate for all of them."""

    suspects = serializers.IntegerField()
    judged = serializers.IntegerField()
    confirmed = serializers.IntegerField(help_text="Parasites that a reviewer confirmed.")
    white_cells = serializers.IntegerField(help_text="Those that the model found.")
    white_cells_judged = serializers.IntegerField()
    error = serializers.FloatField(help_text="The sampling's standard error, as a share.")


class Count(Density):
    method = serializers.ChoiceField(METHODS)
    asexual = serializers.IntegerField()
    gametocytes = serializers.IntegerField()
    unsure = serializers.IntegerField()
    sample = Sample(allow_null=True)
    overruled = serializers.BooleanField(
        help_text="It is far from the count that gives the slide's density, and does not stand."
    )


class OtherCount(Count):
    film = serializers.ChoiceField(list(FILMS))
    reference_cells = serializers.IntegerField(help_text="White cells, or a thin film's red cells.")
    by_second_reader = serializers.BooleanField()


def _missed() -> serializers.IntegerField:
    return serializers.IntegerField(
        allow_null=True, help_text="The density that a thin film alone could have missed."
    )


class ThinFilm(Count):
    red_cells = serializers.IntegerField()
    percent = serializers.FloatField(allow_null=True)
    percent_low = serializers.FloatField(allow_null=True)
    percent_high = serializers.FloatField(allow_null=True)
    red_cells_per_ul = serializers.IntegerField()
    missed_per_ul = _missed()


class ThickFilm(Count):
    white_cells = serializers.IntegerField()
    gametocytes_per_ul = serializers.IntegerField(allow_null=True)
    white_cells_per_ul = serializers.IntegerField()

    def get_fields(self) -> dict[str, Any]:
        # Declared here, because `fields` is an attribute of every serializer.
        return {"fields": serializers.IntegerField(), **super().get_fields()}


class FilmCounts(serializers.Serializer):
    """Null for a film that was not read."""

    thin = ThinFilm(allow_null=True)
    thick = ThickFilm(allow_null=True)


class FindingSerializer(Density):
    """The whole slide, by what a reviewer confirmed or counted. The ranges are 95% intervals."""

    outcome = serializers.ChoiceField(
        RESULT_OUTCOMES, help_text="The last three are of a rapid test that is reported alone."
    )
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
    other_counts = OtherCount(many=True, help_text="Further counts of the same films.")

    def to_representation(self, finding: Finding) -> dict[str, Any]:
        words = {
            "headline": wording.headline(finding),
            "brief": wording.brief(finding),
            "details": wording.details(finding),
            "tone": wording.tone(finding),
        }
        rest = {name: getattr(finding, name) for name in self.fields.keys() - words.keys()}
        return super().to_representation(words | rest)
