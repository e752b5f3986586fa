"""The label that goes on a slide."""

import segno

from diagnosis.models import Slide


def qr_code(slide: Slide) -> str:
    """A data URI. The patient's code and the slide's are on two lines, as a hand scanner types."""
    code = segno.make_qr(
        f"{slide.patient.code}\n{slide.code}", error="m", encoding="utf-8", eci=True
    )
    return str(code.svg_data_uri(border=2, light="#fff", omitsize=True))
