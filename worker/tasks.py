"""Each task takes ids and calls one operation.

Operations are imported on first use, so in the child process: model runtimes start threads,
which do not survive a fork.
"""

from worker.app import app


@app.task(name="worker.analyse_field")
def analyse_field(field_id: int) -> None:
    from diagnosis import jobs

    jobs.analyse_field(field_id)


@app.task(name="worker.sweep")
def sweep() -> None:
    from diagnosis import jobs

    jobs.sweep()


@app.task(name="worker.train_when_due")
def train_when_due() -> None:
    from continual import runs

    runs.start_due()
    runs.wake_trainer()
