"""The lock that allows one explainer for each home. It needs only the settings loaded."""

from contextlib import AbstractContextManager, suppress

from django.conf import settings

from labsite import home


def hold() -> AbstractContextManager[None]:
    """Raises BlockingIOError when it is taken."""
    return home.lock(settings.SMEARLAB_HOME, "explainer", wait=False)


def is_held() -> bool:
    with suppress(BlockingIOError), hold():
        return False
    return True
