"""For any pair of film readings, every place that shows the slide says the same."""

import csv
import io
import re
from fractions import Fraction

from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pypdf import PdfReader

from diagnosis.reporting.models import Dhis2Mapping
from tests.diagnosis.reporting import signed

OUTCOMES = ("positive", "none_seen", "inconclusive")
HEADLINES = dict(zip(("Positive", "No parasites seen", "Inconclusive"), OUTCOMES, strict=True))
SNOMED = dict(zip(("260373001", "260415000", "419984006"), OUTCOMES, strict=True))


def often_none(most):
    return st.just(0) | st.integers(1, most)


THICK = st.fixed_dictionaries(
    {
        "fields": st.sampled_from([1, 99, 100, 200]),
        "white_cells": st.integers(10, 520),
        "asexual": often_none(4000),
        "gametocytes": often_none(3),
    }
)
THIN = st.fixed_dictionaries(
    {
        "red_cells": st.sampled_from([500, 999, 1000, 5000]),
        "asexual": often_none(400),
        "gametocytes": often_none(3),
    }
)
CLEAR_THIN = {"red_cells": 5000, "asexual": 0, "gametocytes": 0}


def by_the_rules(thick, thin, species, is_disputed):
    """The outcome, density and urgency, for a signer who always chooses the thick film."""
    if not any(film["asexual"] or film["gametocytes"] for film in (thick, thin) if film):
        enough = thick["fields"] >= 100 if thick else thin["red_cells"] >= 1000
        return "none_seen" if enough else "inconclusive", None, False
    in_thick = round(Fraction(8000 * thick["asexual"], thick["white_cells"])) if thick else 0
    in_thin = round(Fraction(5_000_000 * thin["asexual"], thin["red_cells"])) if thin else 0
    if is_disputed:
        assert max(in_thick, in_thin) > 2 * min(in_thick, in_thin) > 0
        in_thin = 0
    thin_replaces = in_thin and in_thick > 80_000 and thin["red_cells"] >= 1000
    per_ul = in_thin if thin_replaces or not in_thick else in_thick
    highest = max(in_thick, in_thin)
    urgent = highest >= 250_000 or (species == "knowlesi" and highest > 100_000)
    return "positive", per_ul or None, urgent


def in_text(text, density="([\\d,]+) parasites per µL(?! could)"):
    text = " ".join(text.split())
    per_ul = re.search(density, text)
    outcome = HEADLINES[re.search("|".join(HEADLINES), text)[0]]
    return outcome, per_ul and int(per_ul[1].replace(",", "")), "urgent" in text.lower()


def in_html(reply, **options):
    return in_text(strip_tags(re.search("(?s)<main.*</main>", reply.text)[0]), **options)


def in_finding(finding):
    return finding["outcome"], finding["per_ul"] or None, finding["urgent"]


def in_csv(reply):
    (row,) = csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))
    return row["outcome"], int(row["per_ul"]) if row["per_ul"] else None, row["urgent"] == "1"


def in_fhir(reply):
    resources = [entry["resource"] for entry in reply.json()["entry"]]
    coded = {each["code"]["coding"][0]["code"]: each for each in resources if "code" in each}
    presence, density = coded["51587-4"], coded.get("per-microlitre")
    return (
        SNOMED[presence["valueCodeableConcept"]["coding"][0]["code"]],
        density and density.get("valueQuantity", {}).get("value"),
        any(each["coding"][0]["code"] == "AA" for each in presence.get("interpretation", [])),
    )


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    films=st.tuples(THICK, THIN) | st.tuples(THICK, st.none()) | st.tuples(st.none(), THIN),
    species=st.sampled_from(["falciparum", "knowlesi"]),
)
@example((signed.thick(30), CLEAR_THIN), "falciparum")
@example((signed.thick(4000, 100), None), "falciparum")
@example((signed.CLEAR_THICK, None), "falciparum")
@example((signed.thick(1875, 100), None), "knowlesi")
@example((signed.thick(2100, 200), CLEAR_THIN | {"asexual": 250}), "falciparum")
def test_all_agree_on_outcome_density_and_urgency(site, admin, admin_client, films, species):
    today = timezone.localdate(None, site.zone)
    days, month = {"start": today, "end": today}, {"month": f"{today:%Y-%m}"}

    def page(name, *args):
        return admin_client.get(reverse(name, args=[site.code, *args]))

    def api(path, **query):
        return admin_client.get(f"/api/v1/{path}/", query)

    def report(path, **query):
        return api(f"reports/{path}", site=site.code, **query)

    with transaction.atomic():
        mapping = Dhis2Mapping.objects.create(site=site, org_unit="U", data_set="S")
        for figure in (*OUTCOMES, "urgent"):
            mapping.elements.create(figure=figure, data_element=figure[:11])
        result = signed.result(
            site,
            admin,
            thick=films[0],
            species=[species],
            chosen="thick-eyepiece",
            **films[1] or {},
        )
        is_disputed = any(each.overruled and each.per_ul for each in result.finding.counts)
        (sheet,) = PdfReader(io.BytesIO(page("result-pdf", result.pk).content)).pages
        shown = {
            "page": in_html(page("result", result.pk)),
            "PDF": in_text(sheet.extract_text()),
            "API": in_finding(api(f"results/{result.pk}").json()["finding"]),
            "register": in_html(page("register"), density="([\\d,]+) per µL"),
            "register API": in_finding(report("register", day=today).json()[0]["result"]),
            "CSV": in_csv(report("results-csv", **days)),
            "FHIR": in_fhir(api(f"slides/{result.slide_id}/fhir", type="transaction")),
        }
        totals = report("site", **days).json()["totals"]
        dhis2 = [int(each["value"]) for each in report("dhis2", **month).json()["dataValues"]]
        tests = report("month", **month).json()["new"]["groups"]["all"]
        district = api("reports/district", **month).json()["total"]
        transaction.set_rollback(True)

    expected = outcome, _per_ul, urgent = by_the_rules(*films, species, is_disputed)
    # A receiver sees no wording, so a clear thin film alone is not coded as clear.
    is_unproven = outcome == "none_seen" and result.thick_outcome != "none_seen"
    assert shown.pop("FHIR") == (("inconclusive", None, False) if is_unproven else expected)
    assert shown == dict.fromkeys(shown, expected)
    counts = [*(each == outcome for each in OUTCOMES), urgent]
    assert [totals[name] for name in (*OUTCOMES, "urgent")] == dhis2 == counts
    for table in (tests["microscopy" if films[0] else "thin_only"], district):
        assert [table[n] for n in ("tested", "positive", "inconclusive")] == [1, *counts[:3:2]]
