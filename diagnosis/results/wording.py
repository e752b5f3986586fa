"""A finding in words. The bench, the result page, the PDF and every export say the same thing."""

from dataclasses import asdict
from typing import Any

from django.utils import formats
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.films import (
    ENTERED,
    EYEPIECE,
    FILMS,
    INCONCLUSIVE,
    INVALID,
    NONE_SEEN,
    NOT_REACTIVE,
    PHOTOS,
    POSITIVE,
    REACTIVE,
    THICK,
    THIN,
    Conditions,
    Film,
    FilmCount,
    Finding,
    disputed,
)
from diagnosis.films.thick import MAX_COUNTABLE_PER_UL
from diagnosis.models import Label, Result, Slide, Species, Stage, StatedOutcome
from diagnosis.models.results import RapidOutcome
from diagnosis.results.snapshot import Example, OtherReader
from labsite import formats as percentages

TONES = {POSITIVE: "danger", NONE_SEEN: "success", INCONCLUSIVE: "warning"}
TONES |= {REACTIVE: "danger", NOT_REACTIVE: "info", INVALID: "warning"}


def number(value: int | None) -> str:
    return formats.number_format(value or 0, force_grouping=True)


def percent(value: float | None) -> str:
    """With enough decimals that one parasite in many cells never reads as zero."""
    value = value or 0.0
    return percentages.percent(value, 2 if value >= 0.1 else 3 if value >= 0.01 else 4)


def species(names: list[str], stages: dict[str, list[str]] | None = None) -> str:
    """Such as "Mixed infection: P. falciparum (ring) + P. vivax (schizont)"."""
    parts = []
    for name in names:
        seen = [stage.label.lower() for stage in Stage if stage in (stages or {}).get(name, ())]
        parts.append(f"{Species(name).label} ({', '.join(seen)})" if seen else Species(name).label)
    listed = " + ".join(map(str, parts))
    return _("Mixed infection: %(species)s") % {"species": listed} if len(names) > 1 else listed


def tone(finding: Finding) -> str:
    """The finding's colour. A thin film alone is never shown in the green of an all-clear."""
    if finding.outcome == NONE_SEEN and not finding.is_clear:
        return "info"
    return TONES[finding.outcome]


def headline(finding: Finding) -> str:
    if finding.inconclusive_because == "void":
        return _("Void")
    if finding.rapid_test:
        return str(RapidOutcome(finding.outcome).label)
    if finding.outcome == INCONCLUSIVE:
        return _("Inconclusive")
    if finding.outcome == POSITIVE:
        return _("Positive")
    if finding.films.thin and not finding.is_clear:
        return _fill(THIN.examined_text, finding.films.thin)
    return _("No parasites seen")


def brief(finding: Finding) -> str:
    """The one line under the headline: the density, or what the outcome rests on."""
    if finding.rapid_test:
        kind = [Slide.RapidTest(finding.rapid_test).label] if finding.outcome == REACTIVE else []
        return " · ".join([*map(str, kind), _("No film was read")])
    thick = finding.films.thick
    if finding.outcome == INCONCLUSIVE:
        return _why_inconclusive(finding.inconclusive_because, finding)
    if finding.outcome == POSITIVE:
        if finding.per_ul is None:
            return _("The parasites were not counted")
        if finding.is_gametocytes_only:
            return _("Gametocytes only")
        text = _("%(density)s parasites per µL") % {"density": number(finding.per_ul)}
        if finding.is_estimate:
            text += " " + _("(estimated from a sample)")
        if (thin := finding.parasitaemia) and not _is_open_dispute(thin, finding):
            text += " · " + _("Parasitaemia %(percent)s") % {"percent": percent(thin.percent)}
        return text
    if thick and finding.is_clear:
        if thick.method == ENTERED:
            return _("The thick film was examined")
        return _("%(fields)s fields of the thick film were examined") % _figures(thick)
    return _(
        "A thin film cannot rule malaria out: up to %(density)s parasites per µL "
        "could have been missed."
    ) % {"density": number(finding.missed_per_ul)}


def in_one_line(finding: Finding, names: list[str]) -> str:
    """Such as "Positive, P. vivax, 480 parasites per µL"."""
    return ", ".join(filter(None, [headline(finding), species(names), brief(finding)])).rstrip(".")


def details(finding: Finding) -> list[str]:
    """The sentences under the headline: `brief`, then each film's own count."""
    lines = [brief(finding)]
    for film, count in finding.films:
        found = film_lines(film, count, finding)
        is_said = finding.is_clear and film.can_rule_out
        if not (is_said or {headline(finding), lines[0]} & set(found)):
            lines.append(" · ".join([_(film.title), *found]))
    return lines + [count_line(count, finding) for count in finding.other_counts]


def count_title(count: FilmCount) -> str:
    """Such as "Thick film, in photos"."""
    how = {
        EYEPIECE: _("at the microscope"),
        PHOTOS: _("in photos"),
        ENTERED: _("reported without counts"),
    }
    parts = [_(FILMS[count.film].title), how[count.method]]
    return ", ".join([*parts, _("by another reader")] if count.by_second_reader else parts)


def count_line(count: FilmCount, finding: Finding) -> str:
    """One count in full, saying which it is."""
    return " · ".join([count_title(count), *film_lines(FILMS[count.film], count, finding)])


def film_lines(film: Film, count: FilmCount, finding: Finding) -> list[str]:
    """What one film of a finding showed, with its intervals."""
    if count.outcome == INCONCLUSIVE and not count.overruled:
        return [_why_inconclusive(count.inconclusive_because, finding)]
    if count.method == ENTERED:
        text = _("Parasites seen") if count.outcome == POSITIVE else _("No parasites seen")
        return [text, _per_ul(count.per_ul)] if count.per_ul else [text]
    if count.outcome == NONE_SEEN:
        return [_fill(film.examined_text, count), *sample_lines(count)]
    lines = [_fill(film.counted_text, count), *sample_lines(count)]
    if count.per_ul:
        text = _("%(per_ul)s per µL (95%% interval %(per_ul_low)s to %(per_ul_high)s)")
        lines.append(text % _figures(count))
    if count.asexual and (share := getattr(count, "percent", None)):
        low, high = (percent(getattr(count, f"percent_{end}")) for end in ("low", "high"))
        text = _("Parasitaemia %(percent)s (%(low)s to %(high)s)")
        lines.append(text % {"percent": percent(share), "low": low, "high": high})
    if n := count.gametocytes:
        text = ngettext("%(n)d gametocyte, counted apart", "%(n)d gametocytes, counted apart", n)
        density = getattr(count, "gametocytes_per_ul", None)
        lines.append(text % {"n": n} + (f" ({_per_ul(density)})" if density else ""))
    return lines


def sample_lines(count: FilmCount) -> list[str]:
    """How a count was estimated. Empty unless it was."""
    if (sample := count.sample) is None:
        return []
    figures = {name: number(value) for name, value in asdict(sample).items() if name != "error"}
    texts = []
    if sample.judged < sample.suspects and sample.confirmed:
        texts.append(
            _(
                "Estimated from a sample: the reviewer judged %(judged)s of %(suspects)s suspect "
                "cells, and confirmed %(confirmed)s parasites"
            )
        )
    elif sample.judged < sample.suspects:
        texts.append(
            _("The reviewer judged the likeliest %(judged)s of %(suspects)s suspect cells")
        )
    if 0 < sample.white_cells_judged < sample.white_cells:
        texts.append(
            _("A sample of %(white_cells_judged)s of %(white_cells)s white cells was checked")
        )
    return [text % figures for text in texts]


def cautions(finding: Finding, snapshot: Any) -> list[str]:
    """What a clinician must know beside the finding. `snapshot` is a `Snapshot`."""
    if finding.rapid_test:
        return []
    found = [text for text in map(_other_reader, snapshot.get("other_readers", [])) if text]
    thin = finding.films.thin
    if n := snapshot["undecided"]:
        text = ngettext(
            "%(n)d suspect cell was still undecided, so the count may rise.",
            "%(n)d suspect cells were still undecided, so the count may rise.",
            n,
        )
        found.append(text % {"n": n})
    if snapshot["method"] == "manual" and thin and not finding.films.thick:
        found.append(_("Manual count: the cells were counted at the microscope, not in photos."))
    if finding.outcome != POSITIVE:
        if snapshot["rapid_test"] in Slide.REACTIVE:
            found.append(_("The rapid test was reactive."))
        return found
    if finding.per_ul:
        found += _rough_density(finding, snapshot["minimum_cells"])
        for film, count in finding.films:
            # Chance explains it, or the result is from before a signer had to choose.
            if not count.overruled and (count.per_ul_low or 0) > 2 * finding.per_ul:
                text = _("%(film)s: a much higher density, of %(per_ul)s per µL.")
                found.append(text % {"film": _(film.title), **_figures(count)})
        text = _("Another count differs greatly, and does not stand: %(count)s.")
        found += [text % {"count": count_line(c, finding)} for c in finding.counts if c.overruled]
        if finding.has_gametocytes:
            found.append(_("Gametocytes were seen too."))
    if n := snapshot["set_aside"]:
        found.append(_("Parasites confirmed in photos left out of the count: %(n)d.") % {"n": n})
    return found


def advice(result: Result) -> list[str]:
    if result.outcome in (POSITIVE, REACTIVE) or result.status == Result.Status.VOID:
        return []
    if result.is_rapid_test:
        return [_("If malaria is still suspected, test again or ask for a blood film.")]
    hours = result.printed["repeat_smear_hours"]
    text = ngettext(
        "If malaria is still suspected, repeat the smear after %(hours)d hour.",
        "If malaria is still suspected, repeat the smear after %(hours)d hours.",
        hours,
    )
    return [text % {"hours": hours}]


def other_tests(result: Result) -> list[tuple[str, str]]:
    """The tests entered by hand, as (name, value)."""
    found = []
    for count in result.finding.counts:
        if count.method == ENTERED and not count.by_second_reader:
            stated = {POSITIVE: StatedOutcome.SEEN, NONE_SEEN: StatedOutcome.NONE_SEEN}
            text = str(stated.get(count.outcome, StatedOutcome.UNREADABLE).label)
            text += f" ({_per_ul(count.per_ul)})" if count.per_ul else ""
            found.append((_("Thick film (entered by hand)"), text))
    if (test := result.snapshot["rapid_test"]) and not result.is_rapid_test:
        found.append((_("Rapid test (entered by hand)"), str(Slide.RapidTest(test).label)))
    return found


def density_basis(result: Result, film_name: str = "") -> str:
    """The blood count behind a film's density: by default the film that gave the slide's."""
    film = FILMS[film_name or result.finding.density_from or THIN.name]
    count = result.finding.films.get(film.name)
    if count is None or count.method == ENTERED:
        return ""
    measured = {
        THIN: result.snapshot["red_cells_measured"],
        THICK: result.snapshot.get("white_cells_per_ul"),
    }
    text = _("%(count)s, measured") if measured[film] else _("%(count)s, assumed")
    return text % {"count": _fill(film.basis_text, count)}


def stages(result: Result) -> str:
    """The stages marked in photos, such as "Ring 12, Gametocyte 1". Empty if there are none."""
    counts = result.snapshot["stages"]
    listed = [f"{stage.label} {counts[stage]}" for stage in Stage if stage in counts]
    if listed and "" in counts:
        listed.append(_("not staged %(n)d") % {"n": counts[""]})
    return ", ".join(listed)


def example_caption(example: Example) -> str:
    """A cell's stage or label, and its film unless that is the thin one."""
    film = FILMS[example.get("film", THIN.name)]
    if example["stage"]:
        name = str(Stage(example["stage"]).label)
    elif example["name"] == Label.Name.INFECTED:
        name = _(film.parasite_text)
    else:
        name = str(Label.Name(example["name"]).label)
    return name if film is THIN else f"{name} ({_(film.title).lower()})"


def title(result: Result) -> str:
    return _("Malaria rapid test") if result.is_rapid_test else _("Malaria microscopy")


def age(result: Result) -> str:
    return result.subject.age() if hasattr(result, "subject") else ""


def summary(result: Result) -> dict[str, object]:
    """What a list shows of a result."""
    finding = result.finding
    return {
        "result": result,
        "headline": headline(finding),
        "brief": brief(finding),
        "species": species(result.species),
        "tone": tone(finding),
    }


def _is_open_dispute(count: FilmCount, finding: Finding) -> bool:
    """Whether the signer has yet to choose between this count and the density that is shown."""
    return count is not finding.density_count and count in disputed(finding.counts)


def _figures(count: FilmCount) -> dict[str, str]:
    return {name: number(value) for name, value in asdict(count).items() if type(value) is int}


def _fill(text: str, count: FilmCount) -> str:
    return _(text) % _figures(count)


def _per_ul(density: int) -> str:
    return _("%(density)s per µL") % {"density": number(density)}


def _other_reader(reader: OtherReader) -> str:
    if reader["overruled"]:
        found = in_one_line(Finding.from_dict(reader["overruled"]), reader["species"])
        return _("Another reader found this, and was overruled: %(found)s.") % {"found": found}
    if reader["species"]:
        return _("Another reader named the species: %(species)s.") % {
            "species": species(reader["species"])
        }
    return ""


def _rough_density(finding: Finding, minimum_cells: int) -> list[str]:
    thin, thick = finding.films.thin, finding.films.thick
    if thin and finding.density_count is thin:
        is_rough = thin.red_cells < minimum_cells
        return [_("Few red cells were counted, so the density is rough.")] if is_rough else []
    if (finding.per_ul or 0) > MAX_COUNTABLE_PER_UL:
        return [_("The density is rough: so many parasites are better counted in a thin film.")]
    if not THICK.is_enough(thick, Conditions()):
        return [_("Few white cells were counted, so the density is rough.")]
    return []


def _why_inconclusive(reason: str, finding: Finding) -> str:
    thin, thick = finding.films.thin, finding.films.thick
    if reason == "unsure_cells":
        unsure = sum(count.unsure for count in (thin, thick) if count)
        return ngettext(
            "No parasite was confirmed, but %(n)d cell is unsure.",
            "No parasite was confirmed, but %(n)d cells are unsure.",
            unsure,
        ) % {"n": unsure}
    if reason == "too_few_fields" and thick:
        return _("Too few fields of the thick film were examined (%(fields)s).") % _figures(thick)
    if reason == "too_few_cells":
        return _("Too few red cells were counted (%(n)s).") % {
            "n": number(thin.red_cells if thin else 0)
        }
    return {
        "parasites_set_aside": _(
            "A parasite was confirmed in a photo that is left out of the count."
        ),
        "entered_as_seen": _(
            "The slide's details say that the thick film has parasites, but none was counted."
        ),
        "unreadable": _("The thick film could not be read."),
        "photos_only": _("Photos of a thick film cannot rule parasites out."),
        "void": _("This slide was not this patient's. Do not act on its results."),
    }[reason]
