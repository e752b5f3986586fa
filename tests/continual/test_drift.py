import numpy as np
import pytest
from django.db.models import F

from continual import drift
from continual.method import shifts
from continual.models import Appearance
from diagnosis.review import readings
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab


def test_a_shift_needs_enough_slides_and_must_be_large_and_beyond_chance():
    steady = np.random.default_rng(0).normal(100, 5, 60)
    assert shifts.shift(steady) is None
    assert shifts.shift([*steady[:20] * 1.1, *steady[20:]]) is None
    assert shifts.shift([10_000, *steady[1:]]) is None
    assert shifts.shift([*steady[:20] * 2, *steady[20:39]]) is None
    assert shifts.shift([*steady[:20] * 2, *steady[20:]]) == pytest.approx((100, 200), rel=0.03)


def test_each_figure_of_appearance_follows_its_own_cause():
    pixels = draw_field(1).pixels
    usual = shifts.appearance(pixels)
    dim = shifts.appearance(pixels // 2)
    assert dim == pytest.approx(usual | {"brightness": usual["brightness"] / 2}, rel=0.06)
    deep = shifts.appearance((255 * (pixels / 255) ** 2).astype(np.uint8))
    assert deep["depth"] > 1.7 * usual["depth"]
    assert shifts.appearance(pixels[..., [1, 0, 2]])["hue"] > 2 * usual["hue"]
    assert np.isfinite(list(shifts.appearance(pixels * 0).values())).all()


def test_the_admin_is_warned_of_more_corrections_and_dimmer_photos(
    site, reviewer, admin_client, monkeypatch
):
    monkeypatch.setattr(shifts, "RECENT", 8)
    for number in range(16):
        assert drift.warnings(site) == []
        drawing = {"red_cells": 10, "false_alarms": 2 * (number >= 8)}
        slide = lab.analysed_slide(site, reviewer, f"S{number}", f"P{number}", **drawing)
        lab.read(slide, reviewer)
    latest = Appearance.objects.order_by("-pk")[7].pk
    Appearance.objects.filter(pk__gte=latest).update(brightness=F("brightness") / 2)
    page = admin_client.get("/sites/kisumu/learning/").text
    assert "correct 200.0 cells in 1,000, up from 0.0" in page
    assert "brightness has moved" in page


def test_suspects_that_the_bench_did_not_ask_about_count_in_the_corrections(
    site, reviewer, monkeypatch
):
    seen = []
    monkeypatch.setattr(shifts, "shift", lambda figures: seen.append(figures))
    slide = lab.analysed_slide(site, reviewer, red_cells=200, false_alarms=150)
    reading = readings.open_slide(slide, reviewer)
    while page := lab.undecided(reading):
        lab.act(reading, reviewer, "dismiss", cells=page)
    result = lab.sign(reading, reviewer)
    assert result.snapshot["model"]["dismissed"] < 100
    drift.warnings(site)
    assert seen[0] == [1000 * 150 / result.finding.films.thin.red_cells]
