"""`python -m worker worker` or `python -m worker beat`, with any of Celery's options."""

import sys

from worker.app import app

app.start(["--quiet", *sys.argv[1:]])
