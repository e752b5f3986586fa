import json
import re
from datetime import UTC, date, datetime

import pytest
from fhir.resources.R4B.bundle import Bundle

from diagnosis.results import signing
from diagnosis.review import readings
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed

# From the R4 value sets diagnostic-report-status and observation-status.
SHARED_STATUSES = {"registered", "preliminary", "final", "amended", "corrected", "cancelled"}


class Report:
    """A bundle as a receiver reads it, checked for what fhir.resources does not check."""

    def __init__(self, client, path):
        reply = client.get(path, headers={"Accept": "application/fhir+json"})
        assert (reply.status_code, reply["Content-Type"]) == (200, "application/fhir+json")
        self.text = reply.content.decode()
        Bundle.model_validate_json(self.text)
        entries = {entry["fullUrl"]: entry["resource"] for entry in json.loads(self.text)["entry"]}
        self.report, *self.observations, self.specimen, self.patient = entries.values()
        assert set(re.findall(r'"reference": "(.*?)"', self.text)) <= entries.keys()
        assert [
            entries[ref["reference"]] for ref in self.report.get("result", [])
        ] == self.observations
        assert self.report["status"] in SHARED_STATUSES | {"partial"}
        assert {each["status"] for each in self.observations} <= SHARED_STATUSES
        assert not re.search(r'(?i)negative|: (null|""|\[\]|\{\})', self.text)

    def coded(self, code):
        return [each for each in self.observations if each["code"]["coding"][0]["code"] == code]

    @property
    def found(self):
        return [each["valueCodeableConcept"]["coding"][0]["code"] for each in self.coded("10710-2")]


@pytest.fixture
def export(microscopist_api):
    return lambda result: Report(microscopist_api, f"/api/v1/results/{result.pk}/fhir/")


def test_one_percent_is_ten_per_thousand(site, reviewer, export):
    collected = {"collected_at": datetime(2026, 1, 5, 8, tzinfo=UTC)}
    bundle = export(signed.result(site, reviewer, asexual=50, request=collected))
    assert (bundle.report["status"], bundle.found) == ("final", ["260373001", "30020004"])
    (share,) = bundle.coded("48427-9")
    assert share["valueQuantity"]["value"] == 10
    interval = share["component"][0]["valueRange"]
    assert [interval[end]["value"] for end in ("low", "high")] == pytest.approx([7.43, 13.16], 1e-3)
    assert bundle.coded("per-microlitre")[0]["valueQuantity"]["value"] == 50_000
    assert bundle.specimen["accessionIdentifier"]["value"] == "S1"
    assert bundle.specimen["collection"]["collectedDateTime"] == "2026-01-05T08:00:00Z"
    assert bundle.report["resultsInterpreter"] == [{"display": "reviewer"}]


@pytest.mark.parametrize(
    ("figures", "found", "densities", "interpretation"),
    [
        ({}, ["260415000"], 0, None),
        ({"red_cells": 999}, ["419984006"], 0, None),
        ({"gametocytes": 2}, ["260373001", "30020004"], 0, "A"),
        ({"asexual": 250, "species": ["undetermined"]}, ["260373001"], 1, "AA"),
        (
            {"asexual": 1, "species": ["vivax", "ovale", "malariae", "knowlesi"]},
            ["260373001", "74746009", "18508006", "56395006", "49918008"],
            1,
            "A",
        ),
    ],
)
def test_each_outcome_has_its_codes(
    site, reviewer, export, figures, found, densities, interpretation
):
    bundle = export(signed.result(site, reviewer, **figures))
    assert (bundle.found, len(bundle.coded("48427-9"))) == (found, densities)
    flag = bundle.observations[0].get("interpretation")
    assert (flag and flag[0]["coding"][0]["code"]) == interpretation


def test_none_seen_carries_its_limit_and_the_other_tests(site, reviewer, export):
    bundle = export(signed.result(site, reviewer, request={"rapid_test": "falciparum"}))
    assert "No parasites seen in 5,000 red cells" in bundle.report["conclusion"]
    assert "The rapid test was reactive." in bundle.report["conclusion"]
    assert bundle.coded("detection-limit")[0]["valueQuantity"]["value"] == 3000
    assert bundle.coded("rapid-test")[0]["valueString"] == "Reactive: P. falciparum"


def test_a_report_is_partial_then_final_then_amended(site, reviewer, microscopist_api, export):
    slide = lab.analysed_slide(site, reviewer, infected=3)

    def standing():
        return Report(microscopist_api, f"/api/v1/slides/{slide.pk}/fhir/")

    unsigned = standing()
    assert (unsigned.report["status"], unsigned.observations) == ("partial", [])
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=2)
    signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="Ward 3")
    early = standing()
    assert (early.report["status"], early.observations[0]["status"]) == ("partial", "preliminary")
    final = lab.sign(reading, reviewer)
    assert standing().report["status"] == "final"
    signed.amended(final, reviewer, asexual=5, species=["vivax"])
    amended = standing()
    assert (amended.report["status"], amended.found[1:]) == ("amended", ["74746009"])
    assert "Recounted" in amended.report["conclusion"]
    assert amended.report["id"] == unsigned.report["id"]
    assert export(final).report["conclusion"].startswith("REPLACED: version 3")


def test_the_patient_is_as_exact_as_the_register(site, reviewer, export):
    person = {"name": '<b>"Aïcha"</b>', "sex": "female", "born_on": date(2020, 2, 29)}
    exact = export(signed.result(site, reviewer, "S1", "007", person=person)).patient
    assert (exact["identifier"][0]["value"], exact["name"]) == ("007", [{"text": person["name"]}])
    assert (exact["gender"], exact["birthDate"]) == ("female", "2020-02-29")
    result = signed.result(site, reviewer, "S2", "007", person={"born_on_is_estimate": True})
    assert export(result).patient["birthDate"] == "2020"
    result.patient.identity.delete()
    assert export(result).patient == {"resourceType": "Patient", "id": exact["id"]}


def test_one_code_at_two_sites_is_two_patients(
    site, reviewer, other_site, outsider, export, outsider_api
):
    theirs = signed.result(other_site, outsider)
    one = export(signed.result(site, reviewer)).patient
    other = Report(outsider_api, f"/api/v1/results/{theirs.pk}/fhir/").patient
    assert one["identifier"][0]["system"] != other["identifier"][0]["system"]


def test_demo_data_is_labelled_on_the_page_too(site, reviewer, microscopist_client):
    site.is_demo = True
    site.save()
    result = signed.result(site, reviewer)
    bundle = Report(microscopist_client, f"/sites/kisumu/results/{result.pk}/fhir.json")
    assert bundle.patient["meta"]["security"][0]["code"] == "HTEST"
    assert bundle.report["conclusion"].startswith("Synthetic demo data")
