"""`python -m continual` does the run in progress and ends. A worker starts it."""

import os

import django

from continual import training_environment
from labsite.processes import limits

# First, so that every thread inherits it, and analysis always has the processor before training.
limits.lower_priority()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "labsite.settings")
training_environment.apply()
django.setup()

from continual import runs  # noqa: E402

# Before torch is loaded, so that a second trainer waits here and takes no memory.
with runs.trainers_lock(wait=True):
    if run := runs.take_up():
        from continual.trainer import carry_out

        carry_out(run)
