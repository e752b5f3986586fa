"""What a result says, as the particular part of each FHIR Observation."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from diagnosis.models import Outcome, Result
from diagnosis.reporting.fhir import terminology as terms
from diagnosis.reporting.fhir.terminology import Json
from diagnosis.results import wording

PER_THOUSAND = {"unit": "/1000 RBC", "system": terms.UCUM, "code": "/1000{RBCs}"}
PER_UL = {"unit": "/µL", "system": terms.UCUM, "code": "/uL"}


def of_result(result: Result) -> Iterator[tuple[str, Json]]:
    """Each with a name that stays the same in every version of the slide's report."""
    yield "detection", _detection(result)
    for name in result.species:
        if name in terms.SPECIES:
            yield name, {"code": terms.THIN_FILM, "valueCodeableConcept": terms.SPECIES[name]}
    # A density of zero would be read as "no malaria", which a thin film cannot say.
    if result.asexual:
        yield from _densities(result)
    if result.missed_per_ul is not None and result.outcome == Outcome.NONE_SEEN:
        text = _("Density that could have been missed")
        yield _own("detection-limit", text, valueQuantity={"value": result.missed_per_ul, **PER_UL})
    yield _own("red-cells", _("Red cells counted"), valueInteger=result.red_cells)
    if result.gametocytes:
        yield _own("gametocytes", _("Gametocytes counted"), valueInteger=result.gametocytes)
    entered = [name for name in ("thick_film", "rapid_test") if result.snapshot[name]]
    for name, (label, value) in zip(entered, wording.other_tests(result), strict=True):
        yield _own(name.replace("_", "-"), label, valueString=value)


def _detection(result: Result) -> Json:
    manual = result.snapshot["method"] == "manual"
    method = _("Manual count") if manual else _("Photos, analysed by models and reviewed")
    found = {
        "code": terms.THIN_FILM,
        "valueCodeableConcept": terms.OUTCOMES[result.outcome]
        | {"text": wording.headline(result.finding)},
        "method": {"text": method},
        "note": [
            {"text": text}
            for text in wording.details(result.finding)
            + wording.cautions(result.finding, result.snapshot)
        ],
    }
    if result.outcome == Outcome.POSITIVE:
        found["interpretation"] = [terms.CRITICAL if result.urgent else terms.ABNORMAL]
    return found


def _densities(result: Result) -> Iterator[tuple[str, Json]]:
    shares = (result.percent, result.percent_low, result.percent_high)
    per_thousand = [round(10 * (percent or 0), 4) for percent in shares]
    yield (
        "per-thousand",
        {
            "code": terms.INFECTED_PER_THOUSAND,
            **_estimate(PER_THOUSAND, *per_thousand),
            "note": [{"text": _("Asexual parasites only, per 1,000 red cells: not a percentage.")}],
        },
    )
    yield _own(
        "per-microlitre",
        _("Asexual parasites per µL"),
        **_estimate(PER_UL, result.per_ul, result.per_ul_low, result.per_ul_high),
        note=[{"text": wording.density_basis(result)}],
    )


def _estimate(unit: Json, *figures: float | None) -> Json:
    value, low, high = ({"value": figure, **unit} for figure in figures)
    interval = terms.own("interval-95", _("Confidence interval, 95 percent"))
    return {
        "valueQuantity": value,
        "component": [{"code": interval, "valueRange": {"low": low, "high": high}}],
    }


def _own(code: str, text: str, **content: object) -> tuple[str, Json]:
    return code, {"code": terms.own(code, text), **content}
