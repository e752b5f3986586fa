"""Editing a site's DHIS2 mapping, and the file that takes it to another site."""

import json
from typing import Any

from django import forms
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from diagnosis.exceptions import Refused
from diagnosis.reporting.models import Dhis2Element, Dhis2Mapping
from labsite import age_bands, audit
from labsite.age_bands import Band
from labsite.models import Site, User

MAX_ELEMENTS = 100
MAX_FILE_BYTES = 100_000
FORMAT = 1
UID_INPUT = forms.TextInput({"autocapitalize": "off", "spellcheck": "false", "size": 12})
# What a district's sites have in common. Each has an organisation unit of its own.
SHARED = ("data_set", "attribute_option_combo", "fills_whole_form")


class MappingForm(forms.ModelForm):
    class Meta:
        model = Dhis2Mapping
        fields = ["org_unit", *SHARED]
        widgets = dict.fromkeys(["org_unit", "data_set", "attribute_option_combo"], UID_INPUT)
        help_texts = {
            "attribute_option_combo": _("Leave it empty for the default."),
            "fills_whole_form": _(
                "The file then tells DHIS2 that the month’s form is complete. Leave this unticked "
                "if anyone else enters a part of that form."
            ),
        }


class ElementForm(forms.ModelForm):
    class Meta:
        model = Dhis2Element
        fields = [
            *("figure", "cases", "films", "ages", "sex"),
            *("data_element", "category_option_combo"),
        ]

    def clean_ages(self) -> str:
        name: str = self.cleaned_data["ages"]
        if name not in ("", age_bands.UNKNOWN) and not _is_band(name):
            raise forms.ValidationError(_("This is not an age band."))
        return name


class DistinctElements(forms.BaseFormSet):
    def kept(self) -> list[ElementForm]:
        return [form for form in self if form.cleaned_data and not form.cleaned_data.get("DELETE")]

    def clean(self) -> None:
        if any(self.errors):
            return
        seen = set()
        for form in self.kept():
            box = (form.cleaned_data["data_element"], form.cleaned_data["category_option_combo"])
            if box in seen:
                raise forms.ValidationError(
                    _("Two rows go to %(box)s, where DHIS2 would keep only one."),
                    params={"box": " ".join(box).strip()},
                )
            seen.add(box)


ElementForms: Any = forms.formset_factory(
    ElementForm,
    DistinctElements,
    extra=3,
    can_delete=True,
    max_num=MAX_ELEMENTS,
    validate_max=True,
)


def choices(site: Site, rows: forms.BaseFormSet) -> dict[str, list[tuple[str, Any]]]:
    """The options of each column that is a list. Ages are the site's bands and runs of them."""
    limits = [band.start for band in age_bands.parse(site.age_limits)] + [None]
    runs = [Band(a, b) for n, a in enumerate(limits) for b in limits[n + 1 :] if a or b]
    in_use = [row["ages"].value() for row in rows if _is_band(row["ages"].value())]
    ages = dict.fromkeys([*(run.name for run in runs), *in_use, age_bands.UNKNOWN])
    return {
        "figure": [("", ""), *Dhis2Element.Figure.choices],
        "cases": Dhis2Element.Cases.choices,
        "films": Dhis2Element.Films.choices,
        "ages": [("", _("All ages")), *((name, age_bands.label(name)) for name in ages)],
        "sex": [("", _("Any sex")), *Dhis2Element.SEXES],
    }


@transaction.atomic
def save(site: Site, user: User, form: MappingForm, rows: DistinctElements) -> None:
    before = _described(Dhis2Mapping.objects.filter(site=site).first())
    mapping = Dhis2Mapping.objects.update_or_create(form.cleaned_data, site=site)[0]
    mapping.elements.all().delete()
    mapping.elements.add(*(row.instance for row in rows.kept()), bulk=False)
    after = _described(mapping)
    audit.record("dhis2.mapped", mapping, site=site, actor=user, before=before, after=after)


def rows_of(mapping: Dhis2Mapping | None) -> list[Any]:
    return list(mapping.elements.values(*ElementForm.Meta.fields)) if mapping else []


def as_file(mapping: Dhis2Mapping) -> dict[str, Any]:
    shared = {name: getattr(mapping, name) for name in SHARED}
    return {"smearlab_dhis2_mapping": FORMAT, **shared, "rows": rows_of(mapping)}


def from_file(data: bytes) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Read a file's shared values and its rows, each checked as the page would check it."""
    try:
        file = json.loads(data if len(data) <= MAX_FILE_BYTES else b"")
        shared, rows = {name: file[name] for name in SHARED}, file["rows"]
        *texts, is_whole = shared.values()
        texts += [value for row in rows for value in row.values()]
        is_known = file["smearlab_dhis2_mapping"] == FORMAT and all(type(t) is str for t in texts)
        # A misspelt column would count everyone, and any text would tick the box.
        is_known &= type(is_whole) is bool
        is_known &= all(row.keys() <= set(ElementForm.Meta.fields) for row in rows)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_known = False
    if not is_known or len(rows) > MAX_ELEMENTS:
        raise Refused("file", str(_("This is not a mapping that Smearlab exported.")))
    checked = [ElementForm(row) for row in rows]
    for number, row in enumerate(checked, 1):
        for name, errors in row.errors.items():
            message = _("Row %(number)d, %(column)s: %(problem)s")
            where = {"number": number, "column": row[name].label, "problem": errors[0]}
            raise Refused("file", message % where)
    return shared, [row.cleaned_data for row in checked]


def _is_band(name: str | None) -> bool:
    try:
        return Band.named(name or "").name == name
    except ValueError:
        return False


def _described(mapping: Dhis2Mapping | None) -> dict[str, Any]:
    if mapping is None:
        return {}
    rows = "; ".join(" ".join(filter(None, row.values())) for row in rows_of(mapping))
    return {name: getattr(mapping, name) for name in MappingForm.Meta.fields} | {"rows": rows}
