import json
import shutil
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from diagnosis.exceptions import Refused
from diagnosis.reporting.validation.figures import Pair, summarise
from diagnosis.reporting.validation.reference_list import read_references
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field


def ratio(share):
    return share["part"], share["whole"]


def test_every_figure_against_a_count_by_hand():
    pairs = [
        Pair("positive", 150, "none_seen", 0),
        Pair("positive", 200, "positive", 250),
        Pair("positive", 1999, "positive", 1400),
        Pair("positive", 50_000, "positive", 40_000),
        Pair("positive", None, "positive", 900),
        *(Pair("none_seen", 0, "none_seen", 0, alarms, 0.1) for alarms in (10, 20, 20, 20)),
        Pair("none_seen", None, "positive", 500, 30, 0.1),
    ]
    found = summarise(pairs, 0.5)
    shares = [found[name] for name in ("sensitivity", "specificity", "detection", "counting")]
    assert list(map(ratio, shares)) == [(4, 5), (4, 5), (8, 10), (2, 4)]
    bands = [ratio(band["sensitivity"]) for band in found["by_density"]]
    assert bands == [(0, 1), (2, 2), (0, 0), (1, 1), (1, 1)]
    # 100, 200, 200, 200 and 300 per µL. With 4 degrees of freedom, t is 2.776.
    assert found["false_alarms_per_ul"] == {"value": 200, "low": 112.2, "high": 287.8}
    assert found["false_alarms_spread"] == {"value": 70.7, "low": 42.4, "high": 203.2}
    assert found["detection_limit_per_ul"]["value"] == pytest.approx(3.29 * 70.71 / 0.5, abs=0.1)
    assert (found["detection_level"], found["counting_level"]) == (2, None)


def test_three_alike_patients_give_no_narrower_interval_than_their_three_false_alarms():
    found = summarise([Pair("none_seen", 0, "none_seen", 0, 1, 0.01)] * 3, 1)
    # A Poisson count of 3 has the limits 0.619 and 8.767.
    assert found["false_alarms_per_ul"] == {"value": 100, "low": 20.6, "high": 292.2}
    assert found["false_alarms_spread"]["high"] == 100


def test_no_false_alarm_is_not_taken_for_perfect_detection():
    found = summarise([Pair("none_seen", 0, "none_seen", 0, 0, 0.001)] * 12, 1)
    assert found["detection_limit_per_ul"]["value"] == 3000
    assert (found["detection_level"], found["sensitivity"]["percent"]) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        "slide,outcome,per_ul\nA1,positive,1200\nb2,none_seen,\n",
        "\ufeffPCR, 3\r\n\r\nNote;Per µL;Outcome;Slide\r\nx;1 200;Positif;A1\r\n;;négatif;b2\r\n",
        "slide\toutcome\tper_ul\nA1\tPOSITIVE\t1200.0\nb2\tNone seen\tNA\na1\tpositive\t1.2E+03",
    ],
)
def test_a_list_is_read_as_people_save_it(text):
    assert read_references(text.encode()) == {
        "a1": ("A1", "positive", 1200),
        "b2": ("b2", "none_seen", None),
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,maybe,", "Line 2: The outcome is “maybe”"),
        ('A,positive,"1,200"', "Line 2: per_ul is “1,200”"),
        ("A,positive,1,200", "Line 2: This row has more values"),
        ("A,positive,-5", "per_ul is “-5”"),
        ("A,none_seen,40", "cannot have a density"),
        ("A,positive,\na,none_seen,", "Line 3: An earlier line"),
        (",positive,", "Line 2: A code cannot be empty"),
        ("", "no slide"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_line(rows, message):
    with pytest.raises(Refused, match=message):
        read_references(f"slide,outcome,per_ul\n{rows}".encode())


def test_a_list_in_another_encoding_is_refused_with_advice_that_can_be_followed():
    with pytest.raises(Refused, match=r"Save it as “CSV UTF-8” or XLSX\.$"):
        read_references("slide;outcome\nA1;négatif".encode("cp1252"))


@pytest.mark.starter
def test_the_command_judges_a_folder_of_slides(tmp_path):
    for seed, (name, infected) in enumerate([("sick", 12), ("well", 0), ("unlisted", 0)]):
        (tmp_path / name).mkdir()
        photo = encode(draw_field(seed, red_cells=120, infected=infected).pixels)
        (tmp_path / name / "1.jpg").write_bytes(photo)
    (tmp_path / "well" / "._1.jpg").write_bytes(b"litter")
    listed = tmp_path / "pcr.csv"
    listed.write_text("slide,outcome\nSICK,positive\nwell,none_seen\nlost,positive\n")

    def evaluate(**options):
        call_command(
            "evaluate", str(tmp_path), reference=listed, stdout=(out := StringIO()), **options
        )
        return out.getvalue()

    report = json.loads(evaluate(json=True))
    sick, well = report["slides"]
    assert (sick["slide"], sick["reference"], sick["call"]) == ("SICK", "positive", "positive")
    assert sick["per_ul"] == pytest.approx(500_000, rel=0.35)
    assert (well["call"], well["per_ul"]) == ("none_seen", 0)
    assert (report["without_photos"], report["without_reference"]) == (["lost"], ["unlisted"])
    assert "1 of 1 (100%)" in evaluate()

    shutil.copy(tmp_path / "sick" / "1.jpg", tmp_path / "sick" / "again.jpg")
    assert json.loads(evaluate(json=True))["slides"][0]["films"]["thin"] == {
        **sick["films"]["thin"],
        "photos": 2,
    }

    (tmp_path / "well" / "2.jpg").write_bytes(b"cut off")
    with pytest.raises(CommandError, match="could not be used: 1"):
        evaluate()
