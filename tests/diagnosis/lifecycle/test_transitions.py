"""Every state against every operation. The table is written by hand, and not read from the code."""

import pytest
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from diagnosis import lifecycle
from diagnosis.analysis import jobs
from diagnosis.exceptions import Refused
from diagnosis.intake import details, photos, refiling
from diagnosis.lifecycle import Operation
from diagnosis.models import Slide
from diagnosis.patients import erasure
from diagnosis.referrals import operations as referrals
from diagnosis.results import amendments, direct, signing
from diagnosis.review import leases
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import HEAVY, LIGHT

# The state that each operation leads to. "=" changes none, "-" is refused, and "." has no photo.
TABLE = """
            empty     counted   second    third     signed amending withdrawn void imported erased rapid
sign        second    second    signed    signed    -      signed   -         -    -        -      -
sign_other  second    second    third     signed    -      second   -         -    -        -      -
preliminary =         =         =         =         -      =        -         -    -        -      -
reopen      -         -         open      open      open   -        -         -    -        -      -
call_off    -         -         -         -         -      signed   -         -    -        -      -
edit        =         =         open      open      open   =        =         -    =        -      =
state_thick =         =         open      open      open   =        -         -    -        -      open
add_photo   =         =         open      open      open   =        open      -    -        .      open
change_film .         =         open      open      open   =        .         -    -        .      .
give_photo  .         =         open      open      open   =        .         =    -        .      .
move        =         =         open      open      -      -        =         -    -        -      -
refer       =         =         =         =         =      =        -         -    -        -      -
withdraw    withdrawn -         -         -         -      -        -         -    -        -      -
restore     -         -         -         -         -      -        open      -    -        -      -
void        -         -         -         -         void   void     -         -    -        -      void
rapid_test  signed    -         -         -         -      -        -         -    -        -      =
from_paper  signed    -         -         -         -      -        -         -    -        -      -
erase       withdrawn withdrawn withdrawn withdrawn =      signed   =         =    =        =      =
"""  # noqa: E501
STATES, *ROWS = (line.split() for line in TABLE.strip().splitlines())
# What a page asks before it offers each.
OFFERED_AS = {
    "reopen": Operation.REOPEN,
    "call_off": Operation.CALL_OFF,
    "edit": Operation.EDIT,
    "add_photo": Operation.CHANGE_PHOTOS,
    "give_photo": Operation.GIVE_PHOTO,
    "move": Operation.MOVE,
    "refer": Operation.REFER,
    "withdraw": Operation.WITHDRAW,
    "restore": Operation.RESTORE,
    "void": Operation.VOID,
}
REVIEWERS_ONLY = {"sign", "sign_other", "preliminary", "reopen", "call_off", "refer", "void"}
REVIEWERS_ONLY |= {"from_paper"}


def slide_in(state, site, readers):
    first, second, _third = readers
    slide = eyepiece.request(site, first)
    if state == "withdrawn":
        refiling.withdraw_slide(slide, first, reason="Never came")
    elif state == "rapid":
        details.update_slide(slide, first, rapid_test="falciparum")
        return direct.issue_rapid_test(slide, first).slide
    elif state != "empty":
        lab.thick_field(site, first)
    if state == "imported":
        Slide.objects.update(state=state)
    elif state == "counted":
        eyepiece.count(slide, first, LIGHT)
    elif state not in ("empty", "withdrawn"):
        eyepiece.read(slide, first, LIGHT)
        if state != "second":
            eyepiece.read(slide, second, HEAVY if state == "third" else LIGHT)
    if state == "amending":
        amendments.reopen(slide, first)
    elif state == "void":
        refiling.void_slide(slide, first, reason="Another patient's")
    elif state == "erased":
        erasure.erase(slide.patient, None)
    leases.release(slide, first)
    return Slide.objects.get()


def operations(slide, user, reader, expert):
    """`reader` takes the slide from the queue. Everything else is done by `user`."""
    site, why = slide.site, {"reason": "Because"}

    def preliminary():
        reading = eyepiece.count(slide, reader, LIGHT)
        signing.send_preliminary(reading, reader, told="Ward", **lab.as_seen(reading))

    def rapid_test():
        Slide.objects.update(rapid_test="other")
        direct.issue_rapid_test(slide, user, **why)

    paper = direct.OnPaper(reader, timezone.now())
    return {
        "sign": lambda: eyepiece.read(slide, reader, LIGHT, **why),
        "sign_other": lambda: eyepiece.read(slide, reader, HEAVY, **why),
        "preliminary": preliminary,
        "reopen": lambda: amendments.reopen(slide, user),
        "call_off": lambda: amendments.call_off(slide, user),
        "edit": lambda: details.update_slide(slide, user, ward="Maternity", **why),
        "state_thick": lambda: details.state_thick_film(slide, user, stated="seen"),
        "add_photo": lambda: photos.receive(site, user, patient="P1", slide="S1", data=lab.photo()),
        "change_film": lambda: jobs.change_film(slide.fields.get(), user, "thin"),
        "give_photo": lambda: refiling.move_field(
            slide.fields.get(), user, patient="P2", slide="S2", **why
        ),
        "move": lambda: refiling.move_slide(slide, user, patient="P2", **why),
        "refer": lambda: referrals.refer(
            slide, user, recipient=expert.memberships.get().pk, question="Ovale?"
        ),
        "withdraw": lambda: refiling.withdraw_slide(slide, user, **why),
        "restore": lambda: refiling.restore_slide(slide, user),
        "void": lambda: refiling.void_slide(slide, user, **why),
        "rapid_test": rapid_test,
        "from_paper": lambda: direct.enter_thick_film(slide, user, paper, "none_seen", [], None),
        "erase": lambda: erasure.erase(slide.patient, None),
    }


def outcome(operation, slide):
    with transaction.atomic():
        try:
            operation()
        except (Refused, PermissionDenied):
            assert Slide.objects.get().state == slide.state
            state = "-"
        else:
            state = Slide.objects.get(pk=slide.pk).state
        transaction.set_rollback(True)
    return "=" if state == slide.state else state


@pytest.mark.usefixtures("two_readers_needed")
@pytest.mark.parametrize("state", STATES)
def test_every_operation_in(state, site, readers, microscopist, expert):
    slide = slide_in(state, site, readers)
    expected = {name: row[STATES.index(state)] for name, *row in ROWS}
    expected = {name: after for name, after in expected.items() if after != "."}
    if state == "void":
        del expected["add_photo"]  # Its code is free, so the photo starts another slide.

    by_reviewer = operations(slide, readers[0], readers[2], expert)
    assert {name: outcome(by_reviewer[name], slide) for name in expected} == expected
    for name in OFFERED_AS.keys() & expected.keys():
        assert lifecycle.allows(OFFERED_AS[name], slide, readers[0]) == (expected[name] != "-"), (
            name
        )

    by_microscopist = operations(slide, microscopist, microscopist, expert)
    assert {outcome(by_microscopist[name], slide) for name in REVIEWERS_ONLY} == {"-"}
