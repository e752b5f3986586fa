"""Whatever a label file holds, its reader gives sound cells or a problem, and never crashes."""

import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.training.labels.fields import CLASS_NAMES
from diagnosis.training.labels.reading import read_set
from tests.diagnosis import label_files as files

COUNTED = [{"name": "a.jpg", "patient": "C1", "red_cells": 9, "infected": [[5, 6]]}]
SAMPLES = {
    "coco": ("a.json", json.dumps(files.coco_document(patient="P1"))),
    "counted": ("a.json", json.dumps(COUNTED)),
    "yolo": ("a.txt", files.yolo_rows()),
    "yaml": ("data.yaml", "path: x\ntrain: [a.list]\nval: \nnames: {0: ring, 1: rbc}\n"),
    "voc": ("a.xml", '<?xml version="1.0" encoding="UTF-8"?>' + files.voc_text()),
    "nlm": ("a.txt", files.nlm_text([*files.CELLS, ("Parasitized", (5, 6, 5, 6))])),
}
AWKWARD = [
    *("", "0", "-1", "0.5", "1e308", "-1e308", "1e999", "NaN", "9" * 400, "9" * 5000, "١", "²"),
    *("null", "true", "[]", "{}", '""', "[" * 2000, "&a", "*a", "!!x", "<a>", "&x;", "Point"),
    *("\0", "\n", ",", '"\\ud800"', '"\\u0000"', '"' + "n" * 300 + '"', "shift_jis"),
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.sampled_from(AWKWARD).map(str.encode) | st.binary(max_size=4)
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize(("name", "sample"), SAMPLES.values(), ids=SAMPLES)
def test_a_damaged_file_gives_problems_or_sound_cells(tmp_path, name, sample):
    files.photo(tmp_path / "a.jpg")
    files.write(tmp_path / "a.txt", files.yolo_rows())
    files.write(tmp_path / "a.list", "a.jpg")
    files.write(tmp_path / "classes.txt", "\n".join(files.NAMES))
    path = files.write(tmp_path / name, sample)
    assert read_set(path).problems == []

    @settings(max_examples=120, deadline=None)
    @given(EDITS)
    def check(edits):
        parts = re.split(rb'("[\w. ]+"|[\w.]+)', sample.encode())
        for index, replacement in edits:
            # Mostly a word or a number, so that the damage gets past the syntax.
            parts[(index | (index % 5 > 0)) % (len(parts) - 1)] = replacement
        found = read_set(files.write(path, b"".join(parts)))
        assert found.fields or found.problems
        assert all(str(problem).isprintable() for problem in found.problems)
        for cell in (cell for field in found.fields for cell in field.cells):
            x0, y0, x1, y1 = cell.box
            assert all(map(math.isfinite, cell.box))
            assert x0 <= x1
            assert y0 <= y1
            assert -1e-6 <= (x0 + x1) / 2 <= files.WIDTH + 1e-6
            assert -1e-6 <= (y0 + y1) / 2 <= files.HEIGHT + 1e-6
            assert cell.label in CLASS_NAMES.values()

    check()
