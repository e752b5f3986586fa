"""Whether the `learn` extra is installed. Retraining, three of the maps and the study need it."""

from functools import cache
from importlib.util import find_spec

from django.core.management import CommandError
from django.utils.translation import gettext_lazy as _

NEEDS_LEARN = _('This needs the learning tools. Install them with: pip install ".[learn]"')
LEARN_MODULES = ("torch", "timm", "ultralytics", "captum", "shap", "onnx")


@cache
def has_learn() -> bool:
    """Look for the packages without importing them, which would take seconds."""
    return all(find_spec(name) for name in LEARN_MODULES)


def require_learn() -> None:
    """Stop a command with one line if the extra is missing."""
    if not has_learn():
        raise CommandError(str(NEEDS_LEARN))
