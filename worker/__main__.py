"""`python -m worker worker` or `python -m worker beat`, with any of Celery's options."""

import sys
import warnings

from celery.exceptions import SecurityWarning

from worker.app import app

# Eight lines that recommend an option which `smearlab up` does not have. It says so in one.
warnings.filterwarnings("ignore", "You're running the worker with superuser", SecurityWarning)
app.start(["--quiet", *sys.argv[1:]])
