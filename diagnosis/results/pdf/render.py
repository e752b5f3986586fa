"""A result as a PDF. Get the result through `Result.objects.visible_to`, which keeps blinding."""

import json
from pathlib import Path

import typst
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from diagnosis.models import Result
from diagnosis.results.pdf import content, fonts

LAYOUT = Path(__file__).with_name("result.typ")


def render(result: Result) -> bytes:
    """One A4 page, in the active language."""
    # As data, so that nothing a user typed is ever read as markup.
    inputs = {"result": json.dumps(content.describe(result))}
    return typst.compile(str(LAYOUT), font_paths=fonts.available(), sys_inputs=inputs)


def response(result: Result) -> HttpResponse:
    name = f"result-{slugify(result.slide.code) or result.slide_id}-v{result.version}.pdf"
    disposition = content_disposition_header(True, name) or "attachment"
    headers = {"Content-Disposition": disposition}
    return HttpResponse(render(result), content_type="application/pdf", headers=headers)
