import csv
import io
from dataclasses import astuple

import pytest

from continual import runs, scores
from continual.method.confusion import ConfusionCounts
from continual.models import Run, Score
from continual.templatetags.learning import points
from labsite.models import Site
from tests.continual import sites

LEARNING = "/sites/kisumu/learning/"


@pytest.fixture
def two_rounds(site, admin, other_site, outsider, few_fields_suffice, finish):
    """Thiès, then Kisumu. Each has a test field of 10 parasites, and one not scored by all."""
    columns = {other_site: (outsider, [5, 9, 8, 0]), site: (admin, [4, 6, 10, 1])}
    for each, (user, _) in columns.items():
        sites.checked(each, user)
    first, second = (finish(runs.start(each, user)) for each, (user, _) in columns.items())
    names = [first.parent.name, first.candidate.name, second.candidate.name]
    names.append(scores.random_name(first.parent))
    for each, (user, column) in columns.items():
        for scored_by in (names, names[2:]):
            field = sites.checked(each, user, "test")
            for name, found in zip(scored_by, column, strict=False):
                counts = astuple(ConfusionCounts.of_field(found, 10 - found, 1, 99))
                Score.objects.create(
                    site=each, bundle=name, field=field, reading=field.checked_in, counts=counts
                )


def test_the_page_json_and_csv_give_the_same_matrix(two_rounds, admin_client):
    report = admin_client.get(f"{LEARNING}report.json").json()
    assert report["sites"] == ["Other site 1", "Kisumu"]
    found = report["metrics"]["cell_sensitivity"]
    assert (found["matrix"], found["random"]) == ([[0.9, 0.6], [0.8, 1.0]], [0, 0.1])
    assert [found[key] for key in ("average", "bwt", "fwt")] == pytest.approx([0.9, -0.1, 0.5])
    assert report["metrics"]["image_specificity"]["average"] is None

    text = admin_client.get(f"{LEARNING}report.csv").content.decode("utf-8-sig")
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["metric"] == "cell_sensitivity"]
    assert [row["count"] for row in rows if row["figure"] == "matrix"] == list(
        map(str, [5, 4, 9, 6, 8, 10])
    )
    assert [row["value"] for row in rows if row["figure"] == "bwt"] == ["-0.1"]

    page = admin_client.get(f"{LEARNING}report/").text
    for expected in (
        "finds 10 of 10 infected",
        "the models found 4.",
        "−10.00 points",
        ">–</td>",
    ):
        assert expected in page
    assert "Thiès" not in page + text


def test_a_tiny_loss_is_not_written_as_a_gain():
    assert [points(x) for x in (-0.0002, -0.00001, 0.1)] == [
        "−0.02 points",
        "0.00 points",
        "+10.00 points",
    ]


def test_test_parasites_that_are_not_yet_scored_are_told_apart_from_none(
    site, admin, admin_client, few_fields_suffice, finish
):
    sites.checked(site, admin)
    finish(runs.start(site, admin))
    assert "no confirmed parasite" in admin_client.get(f"{LEARNING}report/").text
    sites.checked(site, admin, "test", infected=3)
    assert "test patients: 3. The next retraining" in admin_client.get(f"{LEARNING}report/").text


def test_only_the_network_admin_sees_other_sites_by_name(two_rounds, network_admin_client):
    assert network_admin_client.get(f"{LEARNING}report.json").json()["sites"] == ["Thiès", "Kisumu"]


def test_a_demo_site_is_shown_nothing_of_the_real_ones(two_rounds, site, admin_client):
    Site.objects.filter(pk=site.pk).update(is_demo=True)
    for page in ("details/", "report/", "report.json", "report.csv"):
        assert "takes no part in full retraining" in admin_client.get(LEARNING + page).text


def test_the_report_before_any_learning_is_empty(site, admin_client):
    assert "The report begins when" in admin_client.get(f"{LEARNING}report/?metric=x").text
    assert admin_client.get(f"{LEARNING}report.json").json()["rounds"] == []
    assert admin_client.get(f"{LEARNING}report.csv").status_code == 200


def test_each_role_gets_its_own_pages(
    two_rounds, microscopist_client, reviewer_client, admin_client, network_admin_client
):
    theirs, ours = Run.objects.order_by("pk")
    admins = (403, 403, 200, 200)
    expected = {
        LEARNING: (403, 200, 200, 200),
        f"{LEARNING}checks/": (403, 200, 200, 404),
        f"{LEARNING}buffer/": (403, 403, 200, 404),
        f"{LEARNING}details/": admins,
        f"{LEARNING}report/": admins,
        f"{LEARNING}report.json": admins,
        f"{LEARNING}report.csv": admins,
        f"{LEARNING}settings/": admins,
        f"{LEARNING}runs/{ours.pk}/": admins,
        f"{LEARNING}runs/{theirs.pk}/": (403, 403, 404, 404),
        f"{LEARNING}runs/": (403, 403, 405, 405),
        f"{LEARNING}pin/": (403, 403, 405, 405),
        "/network/learning/": (403, 403, 403, 200),
    }
    clients = (microscopist_client, reviewer_client, admin_client, network_admin_client)
    assert {url: tuple(c.get(url).status_code for c in clients) for url in expected} == expected
