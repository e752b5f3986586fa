"""Readers are blind to each other, so the result must say what the others found and wrote."""

import pytest

from diagnosis.exceptions import Conflict
from diagnosis.intake import details
from diagnosis.results import report
from diagnosis.review import leases, readings
from tests.diagnosis import lab
from tests.diagnosis.results import eyepiece
from tests.diagnosis.results.eyepiece import CLEAR, HEAVY, LIGHT

pytestmark = pytest.mark.usefixtures("two_readers_needed")

OVERRULED = (
    "Another reader found this, and was overruled: "
    "Positive, P. falciparum, 320,000 parasites per µL."
)


@pytest.fixture
def slide(site, reviewer):
    return eyepiece.request(site, reviewer)


def cautions(result):
    return report.describe(result)["cautions"]


def test_a_count_that_two_readers_outvote_is_printed(slide, readers, microscopist_api):
    *_, result = map(eyepiece.read, [slide] * 3, readers, [HEAVY, CLEAR, CLEAR])
    assert (result.outcome, result.urgent, cautions(result)[0]) == ("none_seen", False, OVERRULED)
    assert OVERRULED in microscopist_api.get(f"/api/v1/results/{result.pk}/").json()["cautions"]


def test_a_third_reader_sees_both_others_before_overruling_them(slide, readers):
    amina, baraka, chege = readers
    eyepiece.read(slide, amina, HEAVY)
    eyepiece.read(slide, baraka, LIGHT)
    with pytest.raises(Conflict, match=r"320,000 parasites per µL; .* 480 parasites"):
        eyepiece.read(slide, chege, CLEAR)
    result = eyepiece.read(slide, chege, CLEAR, overrule_readers=True)
    assert [text.startswith("Another reader") for text in cautions(result)] == [True, True, False]


def test_an_agreeing_readers_urgency_species_and_comment_outlast_an_amendment(slide, readers):
    amina, baraka, _chege = readers
    eyepiece.read(slide, amina, HEAVY | {"asexual": 6000}, ["undetermined"])
    second = eyepiece.count(slide, baraka, HEAVY | {"asexual": 6500})
    lab.act(second, baraka, "comment", text="Schizonts")
    final = lab.sign(second, baraka)
    details.update_slide(slide, amina, ward="Maternity")
    amended = lab.sign(readings.open_slide(slide, amina), amina, reason="The ward")
    for result in (final, amended):
        assert (result.per_ul, result.urgent, result.comments) == (240_000, True, "Schizonts")
        assert "Another reader named the species: P. falciparum." in cautions(result)


@pytest.mark.parametrize("is_signed", [True, False])
def test_a_second_readers_count_outlasts_their_turn(slide, readers, is_signed):
    amina, baraka, chege = readers
    eyepiece.read(slide, amina, CLEAR)
    second = eyepiece.count(slide, baraka, HEAVY)
    if is_signed:
        lab.sign(second, baraka)
        details.update_slide(slide, amina, ward="Maternity")
        eyepiece.read(slide, amina, CLEAR)
    leases.release(slide, baraka)
    assert OVERRULED in cautions(eyepiece.read(slide, chege, CLEAR))


def test_readers_who_agree_add_no_caution(slide, readers):
    *_, result = map(eyepiece.read, [slide] * 2, readers, [LIGHT, LIGHT | {"asexual": 33}])
    assert cautions(result) == []
