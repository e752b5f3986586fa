"""Results as a PDF. Get them through `Result.objects.visible_to`, which keeps blinding."""

import json
from collections.abc import Sequence
from pathlib import Path

import typst
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.models import Result
from diagnosis.models.results import ResultQuerySet
from diagnosis.results.pdf import content, fonts

TEMPLATE = Path(__file__).with_name("result.typ")
# One result to an A4 page, or four slips to cut apart.
A4, SLIPS = "a4", "slips"
MAX_AT_ONCE = 300


def render(result: Result) -> bytes:
    """One A4 page, in the active language."""
    return render_many([result])


def render_many(results: Sequence[Result], layout: str = A4) -> bytes:
    document = content.describe(results, with_examples=layout == A4) | {"layout": layout}
    # As data, so that nothing a user typed is ever read as markup.
    inputs = {"document": json.dumps(document)}
    return typst.compile(str(TEMPLATE), font_paths=fonts.available(), sys_inputs=inputs)


def response(result: Result) -> HttpResponse:
    name = f"result-{slugify(result.slide.code) or result.slide_id}-v{result.version}"
    return _as_response(render(result), name, as_attachment=True)


def batch_response(results: ResultQuerySet, layout: str) -> HttpResponse:
    """All the results in one file, ward by ward, so that the pile is quick to hand out."""
    found = list(results.for_printing()[: MAX_AT_ONCE + 1])
    if not found:
        raise Refused("no_results", _("There is no result to print."))
    if len(found) > MAX_AT_ONCE:
        message = _("At most %(n)d results can be printed at once. Choose one day.")
        raise Refused("too_many_results", message % {"n": MAX_AT_ONCE})
    found.sort(key=lambda result: (result.snapshot.get("ward", "").casefold(), result.pk))
    return _as_response(render_many(found, layout), f"results-{layout}", as_attachment=False)


def _as_response(pdf: bytes, name: str, *, as_attachment: bool) -> HttpResponse:
    headers = {
        "Content-Disposition": content_disposition_header(as_attachment, f"{name}.pdf") or ""
    }
    return HttpResponse(pdf, content_type="application/pdf", headers=headers)
