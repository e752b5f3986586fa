"""The label that goes on a slide."""

from typing import Any

import segno

from diagnosis.models import Slide

# The end of a name is what tells twins apart, so a name that is too long loses its middle.
NAME_END = 7


def face(slide: Slide) -> dict[str, Any]:
    """What `label_face.html` shows besides the slide."""
    name = slide.patient.identity.name
    cut = max(name.rfind(" ", 0, max(len(name) - NAME_END + 2, 0)), 0)
    return {"qr_code": qr_code(slide), "name_start": name[:cut], "name_end": name[cut:].strip()}


def qr_code(slide: Slide) -> str:
    """A data URI. The patient's code and the slide's are on two lines, as a hand scanner types."""
    text = f"{slide.patient.code}\n{slide.code}"
    # Some scanners type the header that names the character set, so plain codes go without it.
    code = segno.make_qr(text, error="m", encoding="utf-8", eci=not text.isascii())
    return str(code.svg_data_uri(border=2, light="#fff", omitsize=True))
