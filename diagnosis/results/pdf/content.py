"""All that a result's PDF says, as plain data for the layout."""

from datetime import datetime
from typing import Any

from django.utils import formats, timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.analysis import crops
from diagnosis.models import Field, Outcome, Result, Slide, Stage
from diagnosis.results import wording
from diagnosis.results.pdf import fonts
from diagnosis.vision import images

Status = Result.Status
Rows = list[tuple[str, str]]

# A slide that was analysed across several updates names no more bundles than this.
MAX_BUNDLES = 3


def describe(result: Result) -> dict[str, Any]:
    finding = result.finding
    typed = {
        "patient": _patient(result),
        "sample": _sample(result),
        "signature": _signature(result),
    }
    notices = _notices(result)
    values = [result.site.name, *(value for rows in typed.values() for _label, value in rows)]
    if any(map(fonts.unprintable, values)):
        text = _(
            "A character that cannot be printed is shown as [U+…]. Check the names and codes "
            "against the screen."
        )
        notices.append(("warning", text))
    shown = {
        name: [(label, fonts.printable(value)) for label, value in rows if value]
        for name, rows in typed.items()
    }
    return {
        **shown,
        "site": fonts.printable(result.site.name),
        "language": (translation.get_language() or "en")[:2],
        "fonts": fonts.families(),
        "title": _("Malaria microscopy: thin blood film"),
        "status": _("%(status)s result, version %(version)d")
        % {"status": result.get_status_display(), "version": result.version},
        "is_final": result.status == Status.FINAL,
        "notices": notices,
        "tone": wording.TONES[result.outcome],
        "urgent": _("URGENT") if result.urgent else "",
        "headline": wording.headline(finding),
        "species": wording.species(result.species),
        "details": wording.details(finding),
        "cautions": [*wording.cautions(finding, result.snapshot), *_advice(result)],
        "counts": _counts(result),
        "method": _method(result),
        "other_tests": wording.other_tests(result),
        "examples": _examples(result),
        "headings": {
            "counts": _("Counts"),
            "method": _("Method"),
            "other_tests": _("Other tests"),
            "examples": _("Example cells"),
            "signature": _("Signature"),
        },
        "footer": _("Smearlab is decision support, not a certified device."),
        "printed": _("Printed %(when)s. Times are in %(zone)s.")
        % {"when": _moment(timezone.now(), result), "zone": result.site.time_zone},
    }


def _moment(moment: datetime | None, result: Result) -> str:
    if moment is None:
        return ""
    return formats.date_format(timezone.localtime(moment, result.site.zone), "j F Y, H:i")


def _notices(result: Result) -> Rows:
    """What says, as (tone, text), that this page is not simply a patient's final result."""
    found = []
    if result.site.is_demo:
        found.append(("info", _("DEMO: drawn images, not a patient. Not for clinical use.")))
    slide = result.slide
    is_open = slide.state in Slide.QUEUED
    latest = slide.results.latest("version") if is_open else slide.result
    standing = latest if result.status == Status.PRELIMINARY else slide.result
    if standing and standing != result:
        text = _("REPLACED by version %(version)d of %(when)s. Do not act on this page.")
        values = {"version": standing.version, "when": _moment(standing.signed_at, result)}
        return [*found, ("danger", text % values)]
    if result.status == Status.PRELIMINARY:
        text = _("PRELIMINARY: the review is not finished. A result will follow.")
        return [*found, ("warning", text)]
    if result.status == Status.AMENDED:
        found.append(("warning", _("AMENDED: this replaces all earlier results for this slide.")))
    if is_open:
        found.append(("warning", _("UNDER REVIEW AGAIN: this result may be amended.")))
    if latest != result:
        found.append(("danger", _("A later, preliminary result reports parasites on this slide.")))
    return found


def _patient(result: Result) -> Rows:
    rows = [(_("Patient"), result.patient.code)]
    if result.patient.is_erased:
        return rows
    identity = result.patient.identity
    return [
        *rows,
        (_("Name"), identity.name),
        (_("Age"), wording.age(result)),
        (_("Sex"), identity.get_sex_display()),
    ]


def _sample(result: Result) -> Rows:
    return [
        (_("Slide"), result.slide.code),
        (_("Requester"), result.snapshot["requester"]),
        (_("Collected on"), _moment(wording.collected_at(result), result)),
        (_("Received on"), _moment(result.slide.created_at, result)),
    ]


def _signature(result: Result) -> Rows:
    rows = [
        (_("Signed by"), str(result.signer)),
        (_("Second reader"), str(result.cosigner or "")),
        (_("Signed on"), _moment(result.signed_at, result)),
    ]
    if result.note:
        rows.append((result.note.get_kind_display(), result.note.text))
    return rows


def _advice(result: Result) -> list[str]:
    if result.outcome == Outcome.POSITIVE or result.snapshot["thick_film"] == Slide.ThickFilm.SEEN:
        return []
    hours = result.site.repeat_smear_hours
    text = ngettext(
        "If malaria is still suspected, repeat the smear after %(hours)d hour.",
        "If malaria is still suspected, repeat the smear after %(hours)d hours.",
        hours,
    )
    return [text % {"hours": hours}]


def _counts(result: Result) -> Rows:
    rows = [
        (_("Red cells counted"), result.red_cells),
        (_("With asexual parasites"), result.asexual),
    ]
    if result.snapshot["method"] == "photos":
        stages = result.snapshot["stages"]
        asexual = (Stage.RING, Stage.TROPHOZOITE, Stage.SCHIZONT)
        rows += [(f"– {stage.label}", stages[stage]) for stage in asexual if stage in stages]
    rows += [(_("Gametocytes"), result.gametocytes), (_("Unsure cells"), result.unsure)]
    return [(label, wording.number(count)) for label, count in rows]


def _method(result: Result) -> Rows:
    snapshot = result.snapshot
    density = (_("Per µL is based on"), wording.density_basis(result))
    if snapshot["method"] == "manual":
        return [(_("How counted"), _("Manual, at the microscope")), density]
    bundles = snapshot["bundles"][:MAX_BUNDLES]
    if len(snapshot["bundles"]) > MAX_BUNDLES:
        bundles.append(f"+{len(snapshot['bundles']) - MAX_BUNDLES}")
    fields = {"kept": len(snapshot["counted_fields"]), "rejected": len(snapshot["rejected_fields"])}
    return [
        (_("How counted"), _("In photos: the models suggested, a reviewer decided")),
        (_("Fields"), _("%(kept)d counted, %(rejected)d rejected") % fields),
        (_("Model bundle"), fonts.printable(", ".join(bundles)) or "–"),
        density,
    ]


def _examples(result: Result) -> list[dict[str, Any]]:
    examples = result.snapshot["examples"]
    fields = Field.objects.select_related("analysis").in_bulk([each["field"] for each in examples])
    found: list[dict[str, Any]] = []
    for example in examples:
        try:
            jpeg = list(images.encode(crops.cut(fields[example["field"]], example["box"])))
        except (KeyError, OSError, images.ImageError):
            # The figures are still needed when a photo was erased or lost.
            found.append({"jpeg": None, "caption": _("Photo not available")})
        else:
            found.append({"jpeg": jpeg, "caption": wording.example_caption(example)})
    return found
