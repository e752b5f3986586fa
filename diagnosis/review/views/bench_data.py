"""A sheet as the bench's script receives it. All arithmetic and wording is done here."""

from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from diagnosis.analysis import crops, flags
from diagnosis.films.parasitaemia import POSITIVE
from diagnosis.models import Rejection
from diagnosis.results import snapshot, wording
from diagnosis.review import blockers, label_actions
from diagnosis.review.state import ReadField, ReviewState

LIMITS = {
    "singles": label_actions.SINGLES_BEFORE_MANY,
    "minSide": label_actions.MIN_BOX_SIDE,
    "tileSide": crops.SIDE,
    "tileContext": crops.CONTEXT,
    "tileColumns": crops.COLUMNS,
}


def whole(sheet: ReviewState) -> dict[str, Any]:
    code = sheet.slide.site.code
    return {"fields": [_field(code, each) for each in sheet.fields.values()], "state": state(sheet)}


def state(sheet: ReviewState) -> dict[str, Any]:
    """All that an action can change."""
    reading, fields = sheet.reading, sheet.fields.items()
    found = blockers.find(sheet)
    return {
        "version": reading.version,
        "revision": sheet.slide.revision,
        "finished": reading.finished_at is not None,
        "labels": {
            f"{pk}:{key}": {
                "name": label.name,
                "stage": label.stage,
                "box": label.box,
                "source": label.source,
                "singly": label.singly,
            }
            for pk, each in fields
            for key, label in each.labels.items()
        },
        "verdicts": {
            pk: {"name": each.verdict.name, "reason": each.verdict.reason}
            for pk, each in fields
            if each.verdict
        },
        "reading": {"species": reading.species, "manual_count": reading.manual_count},
        "blockers": [blocker._asdict() for blocker in found],
        "tally": _tally(sheet, found),
    }


def _tally(sheet: ReviewState, found: list[blockers.Blocker]) -> dict[str, Any]:
    finding, site = sheet.finding, sheet.slide.site
    positive = finding.outcome == POSITIVE
    # Half-read, a slide must not look clear.
    settled = positive or not found
    details = wording.details(finding) if settled else []
    if finding.asexual:
        brief = _("%(low)s to %(high)s (95%%) · %(density)s per µL") % {
            "low": wording.percent(finding.percent_low),
            "high": wording.percent(finding.percent_high),
            "density": wording.number(finding.per_ul),
        }
    else:
        brief = details[-1] if settled else found[0].message
    taken = snapshot.take(sheet)
    if not sheet.reading.is_diagnostic:  # Other tests would give the answer away.
        taken |= {"thick_film": "", "rapid_test": ""}
    counted = {"n": wording.number(finding.red_cells), "target": wording.number(site.target_cells)}
    return {
        "positive": positive,
        "tone": wording.TONES[finding.outcome] if settled else "",
        "headline": wording.headline(finding) if settled else _("No parasite confirmed yet"),
        "brief": brief,
        "details": details,
        "cautions": wording.cautions(finding, taken | {"undecided": 0}) + _rejections(sheet),
        "urgent": finding.urgent,
        "gametocytes": finding.gametocytes,
        "red_cells": finding.red_cells,
        "target": site.target_cells,
        "progress": _("%(n)s of %(target)s red cells") % counted,
    }


def _rejections(sheet: ReviewState) -> list[str]:
    return [
        _("Field %(number)d is rejected (%(reason)s). Undecided suspects in it: %(n)d.")
        % {
            "number": each.field.number,
            "reason": Rejection(each.verdict.reason).label,
            "n": sum(cell.is_undecided for cell in each.cells.values()),
        }
        for each in sheet.fields.values()
        if each.verdict and each.is_rejected
    ]


def _field(code: str, read: ReadField) -> dict[str, Any]:
    field, analysis = read.field, read.analysis
    rows = analysis.cells if analysis else []

    def url(name: str) -> str:
        return reverse(f"field-{name}", args=[code, field.pk])

    return {
        "id": field.pk,
        "number": field.number,
        "status": field.status,
        "failure": field.get_failure_display(),
        "width": field.width,
        "height": field.height,
        "photo": url("photo"),
        "retry": url("retry"),
        "preview": url("preview") if analysis else None,
        "tiles": url("tiles") if analysis and analysis.tiled else None,
        "tiled": analysis.tiled if analysis else [],
        "doubt": analysis.bundle.doubt_threshold if analysis else 1,
        "warnings": flags.describe(analysis.warnings) if analysis else [],
        "cells": [[*row[:5], round(row[5], 4), *row[8:]] for row in rows],
    }
