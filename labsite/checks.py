"""Django system checks that explain a bad set-up at start."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Warning


def no_photos_are_left_behind(**kwargs: Any) -> list[CheckMessage]:
    if not settings.SMEARLAB_S3_URL or not any(settings.MEDIA_ROOT.rglob("*.jpg")):
        return []
    problem = (
        f"SMEARLAB_S3_URL is set, so the photos in {settings.MEDIA_ROOT} are not shown, "
        "backed up or erased."
    )
    hint = "Back up without it, restore with it, verify, and then delete that folder."
    return [Warning(problem, hint=hint, id="labsite.W001")]
