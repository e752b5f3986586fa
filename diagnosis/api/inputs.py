"""Reading requests strictly: a misspelt name or a doubtful value is refused, never guessed at."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django_filters.rest_framework import DjangoFilterBackend, FilterSet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from diagnosis import codes
from labsite.access import require_role, sites_for
from labsite.models import Role, Site, User

MAX_ID = 2**63 - 1
JSON_TYPES = [
    (serializers.BooleanField, bool),
    (serializers.CharField, str),
    (serializers.IntegerField, int),
]


class Query(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (faults := dict(self.faults(data))):
            raise serializers.ValidationError(faults)
        return super().to_internal_value(data)

    def faults(self, data: Mapping[str, Any]) -> list[tuple[str, list[str]]]:
        unknown = [(name, [_unknown()]) for name in data if name not in self.fields]
        return unknown + [(name, [_one_value()]) for name in data if self.is_unclear(data, name)]

    def is_unclear(self, data: Mapping[str, Any], name: str) -> bool:
        """DRF would take the last of two values in an address, and the default for a blank."""
        is_list = isinstance(self.fields.get(name), serializers.ListField)
        return isinstance(data, QueryDict) and not is_list and not _is_one(data.getlist(name))

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        shape = cls(data=data)
        shape.is_valid(raise_exception=True)
        return dict(shape.validated_data)


class Body(Query):
    def is_unclear(self, data: Mapping[str, Any], name: str) -> bool:
        return False  # A form sends its empty fields too.

    def faults(self, data: Mapping[str, Any]) -> list[tuple[str, list[str]]]:
        return super().faults(data) + [
            (name, [_("This value has the wrong JSON type.")])
            for name, field in self.fields.items()
            if not _has_type_of(field, data.get(name))
        ]


class Moment(serializers.DateTimeField):
    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            raise serializers.ValidationError(_("Give the offset from UTC, such as +03:00 or Z."))
        return super().enforce_timezone(value)


def code_field(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=codes.MAX_LENGTH, **options)


class OfSite(Query):
    site = code_field()


class AtSite(Body):
    site = code_field()


def person(request: Request) -> User:
    assert isinstance(request.user, User)
    return request.user


def find_site(request: Request, code: str, role: Role = Role.MICROSCOPIST) -> Site:
    site = get_object_or_404(sites_for(request.user), code__iexact=code)
    require_role(request.user, site, role)
    return site


def listed_site(request: Request, role: Role = Role.MICROSCOPIST) -> Site:
    """For a list that is of one site only, and whose other parameters are filters."""
    named = OfSite.read({"site": request.query_params.get("site", "")})
    return find_site(request, named["site"], role)


class CodeFilter(django_filters.CharFilter):
    """Matches a `code_key` column, so that case and surrounding spaces do not count."""

    def filter(self, qs: QuerySet, value: str) -> QuerySet:
        return super().filter(qs, value and codes.key(value))


@extend_schema_field({"type": "integer", "minimum": 0, "maximum": MAX_ID})
class IdFilter(django_filters.Filter):
    field_class = forms.IntegerField

    def __init__(self, field_name: str, **options: Any) -> None:
        super().__init__(field_name, min_value=0, max_value=MAX_ID, **options)


class SwitchFilter(django_filters.BooleanFilter):
    """Django's own takes any other word for "no filter"."""

    @property
    def field(self) -> forms.Field:
        choices = [("true", "true"), ("false", "false")]
        return forms.TypedChoiceField(choices=choices, coerce="true".__eq__, required=False)


class SiteFilters(FilterSet):
    site = django_filters.CharFilter("site__code", "iexact", help_text="The site's code.")


class OneSiteFilters(FilterSet):
    site = django_filters.CharFilter("site__code", "iexact", required=True)


class StrictFilters(DjangoFilterBackend):
    """Ignoring `?pateint=P1` or `?patient=` would answer with other patients' records."""

    def filter_queryset(self, request: Request, queryset: QuerySet, view: Any) -> QuerySet:
        if view.detail:
            return queryset
        known = {"cursor", "limit", *view.filterset_class.base_filters}
        for name, values in request.query_params.lists():
            if name not in known:
                raise serializers.ValidationError({name: [_unknown()]})
            if not _is_one(values):
                raise serializers.ValidationError({name: [_one_value()]})
        return super().filter_queryset(request, queryset, view)


def _is_one(values: list[str]) -> bool:
    return len(values) == 1 and bool(values[0].strip())


def _one_value() -> str:
    return _("Give exactly one value.")


def _unknown() -> str:
    return _("There is no input of this name.")


def _has_type_of(field: serializers.Field, value: Any) -> bool:
    """DRF would take the number 7 for the code "7", and "0" or "no" for false."""
    if value is None:
        return True
    if isinstance(field, serializers.ListField) and isinstance(value, list):
        return all(_has_type_of(field.child, each) for each in value)
    if isinstance(field, serializers.Serializer) and isinstance(value, dict):
        return all(_has_type_of(inner, value.get(name)) for name, inner in field.fields.items())
    return all(type(value) is wanted for kind, wanted in JSON_TYPES if isinstance(field, kind))
