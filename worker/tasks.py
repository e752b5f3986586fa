"""Each task calls an operation, which finds its work in the database.

Operations are imported on first use, so in the child process: model runtimes start threads,
which do not survive a fork.
"""

from worker.app import app


@app.task(name="worker.analyse_waiting")
def analyse_waiting() -> None:
    from diagnosis.analysis import jobs

    jobs.analyse_waiting()


@app.task(name="worker.sweep")
def sweep() -> None:
    from diagnosis import staging
    from diagnosis.analysis import claims

    claims.follow_clock()
    staging.sweep()


@app.task(name="worker.follow_clock")
def follow_clock() -> None:
    from labsite import clock
    from labsite.accounts import expiry

    clock.advance()
    expiry.sweep()


@app.task(name="worker.refresh_statistics")
def refresh_statistics() -> None:
    from labsite.db import planner

    planner.refresh_statistics()


@app.task(name="worker.finish_erasures")
def finish_erasures() -> None:
    from diagnosis.patients import erasure

    erasure.finish()


@app.task(name="worker.delete_old_photos")
def delete_old_photos() -> None:
    from diagnosis.capture import spare_frames
    from diagnosis.intake import retention

    spare_frames.clear_due()
    retention.delete_old_photos()


@app.task(name="worker.draw_cross_checks")
def draw_cross_checks() -> None:
    from diagnosis.quality import sampling

    sampling.draw_due()


@app.task(name="worker.explain_waiting")
def explain_waiting() -> None:
    from xai import jobs as explanations

    explanations.sweep()


@app.task(name="worker.back_up_when_due")
def back_up_when_due() -> None:
    from worker.backups import schedule

    schedule.start_if_due()


@app.task(name="worker.train_when_due")
def train_when_due() -> None:
    from continual import schedule

    schedule.do_what_is_due()
