"""Results as a PDF. Get them through `Result.objects.visible_to`, which keeps blinding."""

import json
from collections.abc import Sequence
from pathlib import Path

import typst
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from diagnosis.models import Result
from diagnosis.results.pdf import content, fonts

TEMPLATE = Path(__file__).with_name("result.typ")
# One result to an A4 page, or four slips to cut apart.
A4, SLIPS = "a4", "slips"


def render(result: Result) -> bytes:
    """One A4 page, in the active language."""
    return render_many([result])


def render_many(results: Sequence[Result], layout: str = A4) -> bytes:
    document = content.describe(results, with_examples=layout == A4) | {"layout": layout}
    # As data, so that nothing a user typed is ever read as markup.
    inputs = {"document": json.dumps(document)}
    return typst.compile(str(TEMPLATE), font_paths=fonts.available(), sys_inputs=inputs)


def response(result: Result, *, inline: bool = False) -> HttpResponse:
    name = f"result-{slugify(result.slide.code) or result.slide_id}-v{result.version}"
    return as_response(render(result), name, inline=inline)


def as_response(pdf: bytes, name: str, *, inline: bool) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(not inline, f"{name}.pdf") or ""}
    return HttpResponse(pdf, content_type="application/pdf", headers=headers)
