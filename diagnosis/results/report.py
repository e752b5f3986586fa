"""All that a result says, as plain data. Its page and its PDF are two layouts of this."""

from datetime import datetime
from typing import Any

from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from diagnosis.films import ENTERED, FILMS, PHOTOS, POSITIVE, SHOW_MALARIA, Finding
from diagnosis.models import Outcome, Result, Slide
from diagnosis.results import versions, wording

Status = Result.Status
Rows = list[tuple[str, str]]

# A slide that was analysed across several updates names no more models than this.
MAX_MODELS = 3


def describe(result: Result) -> dict[str, Any]:
    """Get the result with `for_printing`, so that this queries only other readers' comments."""
    finding, printed = result.finding, result.printed
    comment = result.comments
    tables = {
        "patient": _patient(result),
        "sample": _sample(result),
        "films": _counts(finding),
        "method": _method(result),
        "other_tests": wording.other_tests(result),
        "signature": _signature(result),
    }
    return {
        **{name: [row for row in rows if row[1]] for name, rows in tables.items()},
        "title": wording.title(result),
        "site": printed["site"],
        "contact": " · ".join(
            filter(None, [*printed["address"].splitlines(), printed["telephone"]])
        ),
        "status": _("%(status)s result, version %(version)d")
        % {"status": result.get_status_display(), "version": result.version},
        "notices": notices(result),
        "tone": wording.tone(finding),
        "urgent": result.urgent,
        "headline": wording.headline(finding),
        "species": wording.species(result.species, result.snapshot.get("species_stages")),
        "brief": wording.brief(finding),
        "comment": comment and _("Comment: %(text)s") % {"text": comment},
        "cautions": [*wording.cautions(finding, result.snapshot), *wording.advice(result)],
    }


def _counts(finding: Finding) -> Rows:
    """Each film's count, and then the others. One that was only stated is with the other tests."""
    titled = [(_(film.title), count) for film, count in finding.films] + [
        (wording.count_title(count), count)
        for count in finding.other_counts
        if count.method != ENTERED or count.by_second_reader
    ]
    return [
        (title, "\n".join(wording.film_lines(FILMS[count.film], count, finding)))
        for title, count in titled
    ]


def moment(when: datetime | None, result: Result) -> str:
    return formats.date_format(timezone.localtime(when, result.zone), "j F Y, H:i") if when else ""


def notices(result: Result) -> Rows:
    """What says, as (tone, text), that this is not simply a patient's final result."""
    found = []
    if result.site.is_demo:
        found.append(("info", _("DEMO: drawn images, not a patient. Not for clinical use.")))
    slide, standing = result.slide, versions.standing(result.slide) or result
    is_open = slide.state in Slide.QUEUED
    if standing != result:
        values = {"version": standing.version, "when": moment(standing.signed_at, result)}
        if standing.status == Status.VOID:
            text = _("VOID since %(when)s: this slide was not this patient's.")
        elif standing.version < result.version:
            text = _("TAKEN BACK: version %(version)d of %(when)s stands. Do not act on this page.")
        else:
            text = _("REPLACED by version %(version)d of %(when)s. Do not act on this page.")
        return [*found, ("danger", text % values)]
    if result.status == Status.PRELIMINARY:
        text = _("PRELIMINARY: the review is not finished. A result will follow.")
        found.append(("warning", text))
    elif is_open:
        found.append(("warning", _("UNDER REVIEW AGAIN: this result may be amended.")))
    if result.is_from_paper:
        found.append(("info", _("ENTERED LATER: this result was copied from the paper register.")))
    if result.status == Status.AMENDED:
        found.append(("warning", _("AMENDED: this replaces all earlier results for this slide.")))
    return found + [("danger", text) for text in changes(result)]


def changes(result: Result) -> list[str]:
    """What says that the ward may hold a result with the opposite outcome."""
    found = []
    if earlier := result.reverses:
        if earlier.outcome not in SHOW_MALARIA and result.is_rapid_test:
            text = _("CHANGED: the result of %(when)s did not report a reactive test.")
        elif earlier.outcome not in SHOW_MALARIA:
            text = _("CHANGED: the result of %(when)s did not report these parasites.")
        elif earlier.status == Status.PRELIMINARY:
            text = _("CHANGED: this reverses the preliminary positive result of %(when)s.")
        else:
            text = _("CHANGED: this reverses the positive result of %(when)s.")
        found.append(text % {"when": moment(earlier.signed_at, result)})
    if result.reclassified and result.thin_outcome == POSITIVE:
        found.append(_("This was signed as “Gametocytes only”, from the thin film alone."))
    elif result.reclassified:
        text = _(
            "This was signed as “%(outcome)s”, from the thin film alone. "
            "It counts as positive because the thick film showed parasites."
        )
        found.append(text % {"outcome": Outcome(result.thin_outcome).label})
    return found


def _patient(result: Result) -> Rows:
    if not hasattr(result, "subject"):
        return [(_("Patient"), _("(erased)"))]
    subject = result.subject
    return [
        (_("Patient"), subject.patient_code),
        (_("Name"), subject.name),
        (_("Age"), subject.age()),
        (_("Sex"), subject.get_sex_display()),
        (_("Pregnant"), _("Yes") if result.snapshot.get("pregnant") else ""),
    ]


def _sample(result: Result) -> Rows:
    snapshot = result.snapshot
    setting = snapshot.get("setting")
    return [
        (
            _("Lab number") if result.is_rapid_test else _("Slide"),
            result.subject.slide_code if hasattr(result, "subject") else result.slide.code,
        ),
        (_("Order number"), snapshot.get("order_number", "")),
        (_("Ward"), snapshot.get("ward") or (str(Slide.Setting(setting).label) if setting else "")),
        (_("Requester"), snapshot["requester"]),
        (_("Collected on"), moment(result.collected_at, result)),
        (_("Received on"), "" if result.is_from_paper else moment(result.slide.created_at, result)),
    ]


def _signature(result: Result) -> Rows:
    if result.is_from_paper:
        day = formats.date_format(timezone.localdate(result.signed_at, result.zone), "j F Y")
        return [
            (_("Read by"), result.printed["signer"]),
            (_("Read on"), day),
            (_("Entered later by"), result.printed["entered_by"]),
            (_("Entered on"), moment(datetime.fromisoformat(result.printed["entered_at"]), result)),
        ]
    rows = [
        (_("Signed by"), result.printed["signer"]),
        (_("Second reader"), result.printed["cosigner"]),
        (_("Signed on"), moment(result.signed_at, result)),
    ]
    if result.note:
        rows.append((result.note.get_kind_display(), result.note.text))
    return rows


def _method(result: Result) -> Rows:
    snapshot = result.snapshot
    if result.status == Status.VOID or result.is_rapid_test:
        return []
    basis = (
        _("Per µL is based on"),
        wording.density_basis(result) if result.per_ul or result.finding.missed_per_ul else "",
    )
    by_eye = _("Manual, at the microscope")
    if snapshot["method"] == "manual":
        return [(_("How counted"), by_eye), *_second_look(result), basis]
    in_photos = _("In photos: the models suggested, a reviewer decided")
    models = [*snapshot["bundles"], *snapshot.get("adapters", [])]
    if len(models) > MAX_MODELS:
        models[MAX_MODELS:] = [f"+{len(models) - MAX_MODELS}"]
    photos = {"kept": len(snapshot["counted_fields"]), "rejected": len(snapshot["rejected_fields"])}
    return [
        *(
            (_(film.title), in_photos if count.method == PHOTOS else by_eye)
            for film, count in result.finding.films
            if count.method != ENTERED
        ),
        (_("Photos"), _("%(kept)d counted, %(rejected)d rejected") % photos),
        *_second_look(result),
        (_("Stages"), wording.stages(result)),
        (_("Model"), ", ".join(models)),
        basis,
    ]


def _second_look(result: Result) -> Rows:
    n = result.snapshot.get("second_look", 0)
    text = ngettext(
        "The reviewer also judged the model’s %(n)d likeliest suspect in the photos",
        "The reviewer also judged the model’s %(n)d likeliest suspects in the photos",
        n,
    )
    return [(_("Second look"), text % {"n": n})] if n else []
