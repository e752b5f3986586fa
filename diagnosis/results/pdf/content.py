"""A result's report, made ready for the PDF: only characters that can be drawn, and its cells."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from diagnosis.analysis import crops
from diagnosis.models import Field, Result
from diagnosis.results import report, wording
from diagnosis.results.pdf import fonts
from diagnosis.vision import images

# The parts of a report that hold what people typed.
TYPED_TABLES = ("patient", "sample", "signature", "method")
TYPED_TEXTS = ("site", "contact", "comment")


def describe(results: Sequence[Result], *, with_examples: bool) -> dict[str, Any]:
    shown = [each for result in results for each in result.snapshot["examples"] if with_examples]
    fields = Field.objects.select_related("analysis").in_bulk({each["field"] for each in shown})
    return {
        "language": (translation.get_language() or "en")[:2],
        "fonts": fonts.families(),
        "title": _("Malaria microscopy"),
        "urgent": _("URGENT"),
        "headings": {
            "films": _("Counts"),
            "method": _("Method"),
            "other_tests": _("Other tests"),
            "examples": _("Example cells"),
            "signature": _("Signature"),
        },
        "footer": _("Smearlab is decision support, not a certified device."),
        "results": [
            _printable(result) | {"examples": _examples(result, fields) if with_examples else []}
            for result in results
        ],
    }


def _printable(result: Result) -> dict[str, Any]:
    found = report.describe(result)
    typed = [found[name] for name in TYPED_TEXTS]
    typed += [value for name in TYPED_TABLES for _label, value in found[name]]
    if any(map(fonts.unprintable, typed)):
        text = _(
            "A character that cannot be printed is shown as [U+…]. Check the names and codes "
            "against the screen."
        )
        found["notices"].append(("warning", text))
    return {
        **found,
        **{name: fonts.printable(found[name]) for name in TYPED_TEXTS},
        **{
            name: [(label, fonts.printable(value)) for label, value in found[name]]
            for name in TYPED_TABLES
        },
        "is_final": result.status == Result.Status.FINAL,
        "printed": _("Printed %(when)s. Times are in %(zone)s.")
        % {"when": report.moment(timezone.now(), result), "zone": result.zone.key},
    }


def _examples(result: Result, fields: dict[int, Field]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for example in result.snapshot["examples"]:
        try:
            jpeg = list(images.encode(crops.cut(fields[example["field"]], example["box"])))
        except (KeyError, OSError, images.ImageError):
            # The figures are still needed when a photo was erased or lost.
            found.append({"jpeg": None, "caption": _("Photo not available")})
        else:
            found.append({"jpeg": jpeg, "caption": wording.example_caption(example)})
    return found
