"""`python -m xai` draws the maps that wait, and ends once it is idle. A worker starts it."""

import os
from contextlib import suppress

import django

from labsite.processes import limits
from xai import lock

# First, so that every thread inherits it, and analysis always has the processor before maps.
limits.lower_priority()
# Torch's threads spin while they wait for one that a busy machine has put aside.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "labsite.settings")

# Before the apps are loaded, so that the next request does not start a second explainer.
with suppress(BlockingIOError), lock.hold():
    django.setup()
    from xai import explainer

    explainer.serve()
