"""How the thin-film and the thick-film models compare with reviewers."""

from diagnosis.films import NONE_SEEN, POSITIVE
from diagnosis.reporting.shares import share
from diagnosis.reporting.site_report.figures import ModelAgainstReviewer, ThickModelAgainstReviewer
from diagnosis.reporting.summaries import SlideGroup, total


def of_thin(groups: list[SlideGroup]) -> ModelAgainstReviewer:
    sums, positive, clear = total(groups), total(groups, POSITIVE), total(groups, NONE_SEEN)
    confirmed, cells = sums["confirmed"], sums["red_cells"]
    return ModelAgainstReviewer(
        slides=sums["slides"] - total(groups, "")["slides"],
        suspects_confirmed=share(confirmed, sums["suspects"]),
        parasites_suggested=share(confirmed, confirmed + sums["missed"]),
        false_alarms_per_1000=1000 * sums["dismissed"] / cells if cells else None,
        positive_slides_suspected=share(positive["suspected"], positive["slides"]),
        clear_slides_unsuspected=share(clear["slides"] - clear["suspected"], clear["slides"]),
    )


def of_thick(groups: list[SlideGroup]) -> ThickModelAgainstReviewer:
    sums = total(groups)
    confirmed, fields = sums["thick_confirmed"], sums["thick_fields"]
    return ThickModelAgainstReviewer(
        slides=sums["thick_slides"],
        suspects_confirmed=share(confirmed, sums["thick_suspects"]),
        parasites_suggested=share(confirmed, confirmed + sums["thick_missed"]),
        false_alarms_per_field=sums["thick_dismissed"] / fields if fields else None,
    )
