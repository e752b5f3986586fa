"""What a result says, as the part of each FHIR Observation that is its own."""

from collections.abc import Iterator
from dataclasses import asdict

from django.utils.translation import gettext as _

from diagnosis.films import REACTIVE, THICK, THIN, Film, FilmCount, Finding
from diagnosis.models import Outcome, Result, Slide
from diagnosis.reporting.fhir import terminology as terms
from diagnosis.reporting.fhir.terminology import Json
from diagnosis.results import wording

PER_THOUSAND = {"unit": "/1000 RBC", "system": terms.UCUM, "code": "/1000{RBCs}"}
PER_UL = {"unit": "/µL", "system": terms.UCUM, "code": "/uL"}
# The attributes of a film's count that become components, where the film has them.
COUNTED = ("fields", "white_cells", "red_cells", "asexual", "gametocytes")


def of_result(result: Result) -> dict[str, Json]:
    """The Observations, each under a name that stays the same in every version of the report."""
    return {} if result.status == Result.Status.VOID else dict(_observations(result))


def ever_sent(result: Result) -> dict[str, Json]:
    """The code of each Observation that an export of this result may have held."""
    codes = {name: each["code"] for name, each in of_result(result).items()}
    # Until the thick film decided results, a clear thin film was always sent with its limit.
    if result.thin_outcome == Outcome.NONE_SEEN and "minimum_fields" not in result.snapshot:
        codes.setdefault("detection-limit", terms.own("detection-limit"))
    return codes


def _observations(result: Result) -> Iterator[tuple[str, Json]]:
    finding = result.finding
    thin = finding.films.thin
    if result.is_rapid_test:
        yield "rapid-test-alone", _rapid_test(finding)
        return
    yield "detection", _detection(result, finding)
    named_in = terms.film(THIN if thin and thin.outcome == Outcome.POSITIVE else THICK)
    for name in result.species:
        if name in terms.SPECIES:
            yield name, _species(result, name) | {"code": named_in}
    yield from _densities(result, finding)
    if finding.missed_per_ul is not None and finding.outcome == Outcome.NONE_SEEN:
        text = _("Density that could have been missed")
        yield _own("detection-limit", text, valueQuantity=_per_ul(finding.missed_per_ul))
    for film, count in finding.films:
        yield _film(film, count, finding)
    if thin:
        yield _own("red-cells", _("Red cells counted"), valueInteger=thin.red_cells)
    if gametocytes := sum(count.gametocytes for _film, count in finding.films):
        yield _own("gametocytes", _("Gametocytes counted"), valueInteger=gametocytes)
    if test := result.snapshot["rapid_test"]:
        value = str(Slide.RapidTest(test).label)
        yield _own("rapid-test", _("Rapid test (entered by hand)"), valueString=value)


def _detection(result: Result, finding: Finding) -> Json:
    manual = result.snapshot["method"] == "manual"
    method = _("Manual count") if manual else _("Photos, analysed by models and reviewed")
    notes = wording.details(finding) + wording.cautions(finding, result.snapshot)
    found = {
        "code": terms.PRESENCE,
        "valueCodeableConcept": terms.outcome(finding) | {"text": wording.headline(finding)},
        "method": {"text": method},
        "note": [{"text": text} for text in notes],
    }
    if finding.outcome == Outcome.POSITIVE:
        found["interpretation"] = [terms.CRITICAL if finding.urgent else terms.ABNORMAL]
    return found


def _rapid_test(finding: Finding) -> Json:
    value = terms.outcome(finding) | {"text": str(Slide.RapidTest(finding.rapid_test).label)}
    flags = [terms.ABNORMAL] if finding.outcome == REACTIVE else []
    return {"code": terms.RAPID_TEST, "valueCodeableConcept": value, "interpretation": flags}


def _species(result: Result, name: str) -> Json:
    text = wording.species([name], result.snapshot.get("species_stages"))
    return {"valueCodeableConcept": terms.SPECIES[name] | {"text": text}}


def _densities(result: Result, finding: Finding) -> Iterator[tuple[str, Json]]:
    """Leave out a density of zero, which would be read as "no malaria"."""
    if thin := finding.parasitaemia:
        shares = (thin.percent, thin.percent_low, thin.percent_high)
        note = _("Asexual parasites only, per 1,000 red cells: not a percentage.")
        value, low, high = (round(10 * (each or 0), 4) for each in shares)
        estimate = _estimate(PER_THOUSAND, value, low, high, note)
        yield "per-thousand", {"code": terms.INFECTED_PER_THOUSAND, **estimate}
    if finding.per_ul:
        figures = (finding.per_ul, finding.per_ul_low, finding.per_ul_high)
        sampled = wording.sample_lines(finding.density_count) if finding.density_count else []
        estimate = _estimate(PER_UL, *figures, ". ".join([wording.density_basis(result), *sampled]))
        yield _own("per-microlitre", _("Asexual parasites per µL"), **estimate)


def _film(film: Film, count: FilmCount, finding: Finding) -> tuple[str, Json]:
    """Describe one film in words. Only the whole slide has a coded outcome."""
    figures = asdict(count)
    components: list[Json] = [
        {"code": terms.own(name.replace("_", "-")), "valueInteger": figures[name]}
        for name in COUNTED
        if figures.get(name)
    ]
    if count.per_ul:
        components.append(
            {"code": terms.own("film-density"), "valueQuantity": _per_ul(count.per_ul)}
        )
    text = ". ".join(line.rstrip(".") for line in wording.film_lines(film, count, finding))
    return _own(f"{film.name}-film", _(film.title), valueString=text, component=components)


def _estimate(unit: Json, value: float, low: float | None, high: float | None, note: str) -> Json:
    found: Json = {"valueQuantity": {"value": value, **unit}, "note": [{"text": note}]}
    # A density that was typed in has no counts, and so no interval.
    if low is not None:
        interval = {"low": {"value": low, **unit}, "high": {"value": high, **unit}}
        code = terms.own("interval-95", _("Confidence interval, 95 percent"))
        found["component"] = [{"code": code, "valueRange": interval}]
    return found


def _per_ul(value: int) -> Json:
    return {"value": value, **PER_UL}


def _own(code: str, text: str, **content: object) -> tuple[str, Json]:
    return code, {"code": terms.own(code, text), **content}
