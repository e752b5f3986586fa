import time
from collections import Counter
from datetime import timedelta

import pytest

from worker.app import PERIODS, app
from worker.scheduler import MonotonicScheduler


@pytest.mark.parametrize("change", [timedelta(hours=-3), timedelta(days=365)])
def test_tasks_keep_their_periods_when_the_clock_is_set(change, monkeypatch):
    elapsed, sent, now = [0.0], Counter(), app.now()
    monkeypatch.setattr(time, "monotonic", lambda: elapsed[0])
    monkeypatch.setattr(MonotonicScheduler, "producer", None)
    scheduler = MonotonicScheduler(app)
    scheduler.apply_entry = lambda entry, producer: sent.update([entry.task])
    scheduler.tick()
    monkeypatch.setattr(app, "now", lambda: now + change)
    while elapsed[0] <= 3600:
        elapsed[0] += scheduler.tick()
    assert sent == Counter({task: 3600 // period for task, period in PERIODS.items()})
