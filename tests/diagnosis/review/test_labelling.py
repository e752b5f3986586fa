import pytest

from diagnosis.exceptions import Conflict, Forbidden, Refused
from diagnosis.models import Analysis, Reading
from diagnosis.review import labelling, leases, readings
from diagnosis.review.state import checked_cells
from labsite import audit
from tests.diagnosis import lab


@pytest.fixture
def field(site, reviewer):
    return lab.analysed_field(site, reviewer, infected=6, false_alarms=3)


@pytest.fixture
def reading(field, reviewer):
    return readings.open_slide(field.slide, reviewer)


def test_suspects_count_only_once_confirmed(reading, reviewer):
    assert lab.counts(reading).asexual == 0
    lab.act(reading, reviewer, "label", cells=lab.undecided(reading)[:1], name="infected")
    counts = lab.counts(reading)
    assert (counts.asexual, counts.red_cells) == (1, 40)


def test_labels_leave_the_analysis_as_it_was(field, reading, reviewer):
    before = field.analysis.cells
    lab.decide(reading, reviewer, parasites=2)
    assert Analysis.objects.get().cells == before


@pytest.mark.parametrize("action", [{"type": "accept"}, {"type": "label", "name": "infected"}])
def test_many_are_accepted_only_after_three_singly(reading, reviewer, action):
    for _ in range(3):
        with pytest.raises(Refused, match="three parasites"):
            lab.act(reading, reviewer, cells=lab.undecided(reading), **action)
        lab.act(reading, reviewer, "label", cells=lab.undecided(reading)[:1], name="infected")
    lab.act(reading, reviewer, cells=lab.undecided(reading), **action)
    assert lab.counts(reading).asexual == 9


def test_one_cell_confirmed_three_times_is_one(reading, reviewer):
    cell = lab.undecided(reading)[:1]
    for _ in range(3):
        lab.act(reading, reviewer, "label", cells=cell, name="infected")
    with pytest.raises(Refused, match="three parasites"):
        lab.act(reading, reviewer, "accept", cells=lab.undecided(reading))


def test_dismissing_a_page_spares_what_is_decided(reading, reviewer):
    page = lab.undecided(reading)
    lab.act(reading, reviewer, "label", cells=page[:1], name="infected", stage="ring")
    lab.act(reading, reviewer, "dismiss", cells=page)
    state = lab.state(reading)
    assert ([cell.stage for cell in state.parasites], state.undecided) == (["ring"], [])


def test_only_red_cells_are_counted(reading, reviewer):
    names = ["white_cell", "artefact", "removed", "unsure"]
    for ref, name in zip(lab.undecided(reading), names, strict=False):
        lab.act(reading, reviewer, "label", cells=[ref], name=name)
    counts = lab.counts(reading)
    assert (counts.red_cells, counts.unsure) == (37, 1)


def test_a_microscopists_labels_are_proposals(field, microscopist, reviewer):
    reading = readings.open_slide(field.slide, microscopist)
    first, second, *rest = lab.undecided(reading)
    lab.act(reading, microscopist, "label", cells=[first], name="infected")
    lab.act(reading, microscopist, "label", cells=[second], name="artefact")
    assert (lab.counts(reading).asexual, len(lab.undecided(reading))) == (0, 9)
    with pytest.raises(Forbidden):
        lab.sign(reading, microscopist)
    readings.hand_over(reading, microscopist)

    lab.act(reading, reviewer, "label", cells=[first], name="infected")
    lab.act(reading, reviewer, "dismiss", cells=[second, *rest])
    counts = lab.counts(reading)
    assert (counts.asexual, counts.red_cells) == (1, 39)
    leases.release(field.slide, reviewer)
    with pytest.raises(Forbidden):
        lab.act(reading, microscopist, "label", cells=[first], name="uninfected")
    with pytest.raises(Forbidden):
        lab.act(reading, microscopist, "verdict", field=field.pk, name="rejected", reason="focus")


def test_a_microscopist_cannot_reject_a_reviewers_doubt(field, reading, reviewer, microscopist):
    lab.act(reading, reviewer, "label", cells=lab.undecided(reading)[:1], name="unsure")
    leases.release(reading.slide, reviewer)
    with pytest.raises(Forbidden):
        lab.act(reading, microscopist, "verdict", field=field.pk, name="rejected", reason="focus")


def test_a_missed_cell_is_added_but_never_twice(field, reading, reviewer):
    add = {"type": "add", "name": "infected"}
    lab.act(reading, reviewer, cell=f"{field.pk}:a1", box=[0, 0, 8, 8], **add)
    counts = lab.counts(reading)
    assert (counts.red_cells, counts.asexual) == (41, 1)
    for box in ([0, 0, 9, 9], field.analysis.cells[0][:4]):
        with pytest.raises(Refused, match="already marks"):
            lab.act(reading, reviewer, cell=f"{field.pk}:a2", box=box, **add)


@pytest.mark.parametrize("box", [[-1, 0, 9, 9], [0, 0, 9, 9999], [9, 9, 0, 0], [0, 0, 2, 2]])
def test_a_box_stays_in_the_photo(field, reading, reviewer, box):
    with pytest.raises(Refused, match="box"):
        lab.act(reading, reviewer, "box", cell=f"{field.pk}:0", box=box)


def test_moving_a_box_decides_nothing(reading, reviewer):
    ref = lab.undecided(reading)[0]
    lab.act(reading, reviewer, "box", cell=ref, box=[0, 0, 8, 8])
    assert ref in lab.undecided(reading)
    lab.act(reading, reviewer, "label", cells=[ref], name="infected")
    assert lab.state(reading).parasites[0].box == [0, 0, 8, 8]


def test_undo_walks_back_every_kind_of_action(field, reading, reviewer):
    def snapshot():
        state = lab.state(reading)
        own = state.fields[field.pk]
        return own.cells, own.is_rejected, state.reading.species, state.reading.manual_count

    refs = lab.undecided(reading)
    steps = [
        {"type": "label", "cells": refs[:1], "name": "infected"},
        {"type": "label", "cells": refs[:2], "name": "unsure"},
        {"type": "dismiss", "cells": refs},
        {"type": "add", "cell": f"{field.pk}:a1", "box": [0, 0, 8, 8], "name": "uninfected"},
        {"type": "box", "cell": f"{field.pk}:a1", "box": [0, 0, 9, 9]},
        {"type": "species", "species": ["vivax"]},
        {"type": "manual_count", "count": {"red_cells": 9, "asexual": 1, "gametocytes": 0}},
        {"type": "verdict", "field": field.pk, "name": "rejected", "reason": "focus"},
    ]
    history = [(snapshot(), lab.act(reading, reviewer, **step)) for step in steps]
    with pytest.raises(Refused, match="latest"):
        lab.act(reading, reviewer, "undo", of=history[0][1])
    for before, key in reversed(history):
        assert snapshot() != before
        lab.act(reading, reviewer, "undo", of=key)
        assert snapshot() == before


def test_a_repeat_is_applied_once_and_a_stale_save_not_at_all(reading, reviewer):
    action = {"id": "one", "version": 0, "type": "dismiss", "cells": lab.undecided(reading)[:1]}
    assert [labelling.apply(reading, reviewer, action).reading.version for _ in range(2)] == [1, 1]
    with pytest.raises(Conflict, match="changed elsewhere"):
        labelling.apply(reading, reviewer, action | {"id": "two", "cells": lab.undecided(reading)})
    assert len(lab.undecided(reading)) == 8


@pytest.mark.parametrize(
    "action",
    [
        {"type": "shout"},
        {"type": "label", "cells": [], "name": "infected"},
        {"type": "label", "cells": ["999999:0"], "name": "infected"},
        {"type": "species", "species": ["vivax", "undetermined"]},
        {"type": "manual_count", "count": {"red_cells": 5, "asexual": 5, "gametocytes": 1}},
    ],
)
def test_a_senseless_action_changes_nothing(reading, reviewer, action):
    with pytest.raises(Refused):
        lab.act(reading, reviewer, **action)
    assert lab.fresh(reading).version == 0


def test_another_slides_cell_is_out_of_reach(reading, reviewer, other_site, outsider):
    foreign = lab.analysed_field(other_site, outsider, infected=1)
    with pytest.raises(Refused, match="not on the slide"):
        lab.act(reading, reviewer, "label", cells=[f"{foreign.pk}:0"], name="unsure")


def test_the_trail_has_before_and_after(reading, reviewer):
    ref = lab.undecided(reading)[0]
    for name in ("unsure", "infected"):
        lab.act(reading, reviewer, "label", cells=[ref], name=name)
    entry = audit.history(reading).first()
    assert entry.actor == reviewer
    assert entry.before["labels"][ref]["name"] == "unsure"
    assert entry.after["labels"][ref]["name"] == "infected"


def test_a_field_can_be_trained_on_once_checked_and_signed(field, reading, reviewer):
    lab.decide(reading, reviewer, parasites=6)
    lab.act(reading, reviewer, "verdict", field=field.pk, name="checked")
    field.refresh_from_db()
    assert checked_cells(field) is None
    lab.sign(reading, reviewer)
    field.refresh_from_db()
    cells = checked_cells(field)
    assert sum(cell.name == "infected" for cell in cells) == 6
    assert {cell.source for cell in cells} == {"model", "reviewer"}


def test_practice_touches_nobody_elses_work(field, reviewer, microscopist):
    result = lab.read(field.slide, reviewer, parasites=6)
    practice = readings.start(field.slide, Reading.Kind.PRACTICE, microscopist, [field.pk])
    assert len(lab.undecided(practice)) == 9
    lab.decide(practice, microscopist, parasites=1)
    assert lab.sign(practice, microscopist) is None
    assert lab.fresh(practice).finding["films"]["thin"]["asexual"] == 1
    assert lab.counts(result.reading).asexual == 6
    assert practice not in Reading.objects.visible_to(reviewer)
