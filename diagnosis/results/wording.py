"""A finding in words. The bench, the result page and every export say the same thing."""

from datetime import datetime
from typing import Any

from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.films.parasitaemia import INCONCLUSIVE, POSITIVE, Finding
from diagnosis.models import Label, Result, Slide, Species, Stage
from diagnosis.results.snapshot import Example

TONES = {"positive": "danger", "none_seen": "success", "inconclusive": "warning"}


def number(value: int | None) -> str:
    return formats.number_format(value or 0, force_grouping=True)


def percent(value: float | None) -> str:
    """With enough decimals that one parasite in many cells never reads as zero."""
    value = value or 0.0
    decimals = 0 if not value else 2 if value >= 0.1 else 3 if value >= 0.01 else 4
    return _("%(value)s%%") % {"value": formats.number_format(round(value, decimals), decimals)}


def species(names: list[str]) -> str:
    listed = " + ".join(str(Species(name).label) for name in names)
    return _("Mixed infection: %(species)s") % {"species": listed} if len(names) > 1 else listed


def headline(finding: Finding) -> str:
    if finding.outcome == INCONCLUSIVE:
        return _("Inconclusive")
    if finding.outcome != POSITIVE:
        return _("No parasites seen in %(n)s red cells") % {"n": number(finding.red_cells)}
    if not finding.asexual:
        return _("Gametocytes only")
    return _("Parasitaemia %(percent)s") % {"percent": percent(finding.percent)}


def details(finding: Finding) -> list[str]:
    """The sentences under the headline."""
    if finding.outcome == POSITIVE:
        return _positive(finding)
    if finding.outcome == INCONCLUSIVE:
        return [_inconclusive(finding)]
    return [
        _(
            "A thin film cannot rule malaria out: up to %(density)s parasites per µL "
            "could have been missed."
        )
        % {"density": number(finding.missed_per_ul)}
    ]


def cautions(finding: Finding, snapshot: Any) -> list[str]:
    """What a clinician must know beside the finding. `snapshot` is a `Snapshot`."""
    found = []
    if n := snapshot["undecided"]:
        text = ngettext(
            "%(n)d suspect cell was still undecided, so the count may rise.",
            "%(n)d suspect cells were still undecided, so the count may rise.",
            n,
        )
        found.append(text % {"n": n})
    if snapshot["method"] == "manual":
        found.append(_("Manual count: the cells were counted at the microscope, not in photos."))
    if finding.outcome == POSITIVE:
        if finding.red_cells < snapshot["minimum_cells"]:
            found.append(_("Few red cells were counted, so the density is rough."))
        if n := snapshot["set_aside"]:
            found.append(
                _("Parasites confirmed in photos left out of the count: %(n)d.") % {"n": n}
            )
        return found
    if snapshot["thick_film"] == Slide.ThickFilm.SEEN:
        found.append(_("Parasites were seen in the thick film."))
    test = Slide.RapidTest
    if snapshot["rapid_test"] in (test.FALCIPARUM, test.OTHER, test.BOTH):
        found.append(_("The rapid test was reactive."))
    return found


def other_tests(result: Result) -> list[tuple[str, str]]:
    """The tests entered by hand, as (name, value)."""
    found = []
    if film := result.snapshot["thick_film"]:
        text = str(Slide.ThickFilm(film).label)
        if (density := result.snapshot["thick_film_per_ul"]) is not None:
            text += " (" + _("%(density)s per µL") % {"density": number(density)} + ")"
        found.append((_("Thick film (entered by hand)"), text))
    if test := result.snapshot["rapid_test"]:
        found.append((_("Rapid test (entered by hand)"), str(Slide.RapidTest(test).label)))
    return found


def density_basis(result: Result) -> str:
    n = {"n": number(result.red_cells_per_ul)}
    if result.snapshot["red_cells_measured"]:
        return _("%(n)s red cells per µL, measured") % n
    return _("%(n)s red cells per µL, assumed") % n


def stages(result: Result) -> str:
    """Such as "Ring 12, Gametocyte 1". Empty when the reviewer gave no stage."""
    counts = result.snapshot["stages"]
    listed = [f"{stage.label} {counts[stage]}" for stage in Stage if stage in counts]
    if listed and "" in counts:
        listed.append(_("not staged %(n)d") % {"n": counts[""]})
    return ", ".join(listed)


def example_caption(example: Example) -> str:
    return str(
        Stage(example["stage"]).label if example["stage"] else Label.Name(example["name"]).label
    )


def collected_at(result: Result) -> datetime | None:
    moment = result.snapshot["collected_at"]
    return datetime.fromisoformat(moment) if moment else None


def age(result: Result) -> str:
    if result.patient.is_erased:
        return ""
    day = timezone.localdate(collected_at(result) or result.slide.created_at, result.site.zone)
    return result.patient.identity.age_on(day)


def _positive(finding: Finding) -> list[str]:
    lines = []
    if finding.asexual:
        lines += [
            _("95%% interval %(low)s to %(high)s")
            % {"low": percent(finding.percent_low), "high": percent(finding.percent_high)},
            _("%(density)s per µL (%(low)s to %(high)s)")
            % {
                "density": number(finding.per_ul),
                "low": number(finding.per_ul_low),
                "high": number(finding.per_ul_high),
            },
        ]
    lines.append(
        _("%(infected)s of %(n)s red cells hold asexual parasites")
        % {"infected": number(finding.asexual), "n": number(finding.red_cells)}
    )
    if n := finding.gametocytes:
        text = ngettext("%(n)d gametocyte, counted apart", "%(n)d gametocytes, counted apart", n)
        lines.append(text % {"n": n})
    return lines


def _inconclusive(finding: Finding) -> str:
    if finding.inconclusive_because == "parasites_set_aside":
        return _("A parasite was confirmed in a photo that is left out of the count.")
    if finding.inconclusive_because == "unsure_cells":
        return ngettext(
            "No parasite was confirmed, but %(n)d cell is unsure.",
            "No parasite was confirmed, but %(n)d cells are unsure.",
            finding.unsure,
        ) % {"n": finding.unsure}
    return _("Too few red cells were counted (%(n)s).") % {"n": number(finding.red_cells)}


def summary(result: Result) -> dict[str, object]:
    tone = TONES[result.outcome]
    return {"result": result, "headline": headline(result.finding), "tone": tone}
