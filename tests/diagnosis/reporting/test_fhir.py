import json
import re
import subprocess
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from diagnosis.intake import register, requests
from diagnosis.models import Slide
from diagnosis.patients.details import update_patient
from diagnosis.results import signing, versions
from diagnosis.review import readings
from tests.diagnosis import lab
from tests.diagnosis.reporting import signed

VALIDATOR = Path(__file__).with_name("validate_fhir.mjs")
SERVER = VALIDATOR.with_name("post_fhir.mjs")
CAN_VALIDATE = any((folder / "node_modules/@medplum/core").exists() for folder in VALIDATOR.parents)
# Those used of the R4 value sets diagnostic-report-status and observation-status.
STATUSES = {"registered", "preliminary", "final", "amended", "cancelled", "entered-in-error"}
RAPID_TEST = {"rapid_test": "other", "rapid_test_alone": True}


class Report:
    """A bundle as a receiver reads it, checked for what the validator does not check."""

    def __init__(self, client, path):
        reply = client.get(path, headers={"Accept": "application/fhir+json"})
        assert (reply.status_code, reply["Content-Type"]) == (200, "application/fhir+json")
        self.text, self.bundle = reply.text, reply.json()
        entries = {entry["fullUrl"]: entry["resource"] for entry in self.bundle["entry"]}
        self.report, *observations, self.specimen, self.patient = entries.values()
        assert set(re.findall(r'"reference": "(.*?)"', self.text)) <= entries.keys()
        self.observations = [entries[ref["reference"]] for ref in self.report.get("result", [])]
        self.retracted = [each for each in observations if each not in self.observations]
        assert self.report["status"] in STATUSES
        assert all(each["status"] == self.report["status"] for each in self.observations)
        assert all(each["status"] == "entered-in-error" for each in self.retracted)
        assert not re.search(r'(?i)negative|: (null|""|\[\]|\{\})', self.text)

    def coded(self, *codes):
        return [each for each in self.observations if code_of(each["code"]) in codes]

    @property
    def found(self):
        """The slide's outcome, then its species."""
        coded = self.coded("51587-4", "10710-2", "637-9")
        return [code_of(each["valueCodeableConcept"]) for each in coded]


def code_of(concept):
    return concept["coding"][0]["code"]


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
        ({"thick": signed.CLEAR_THICK}, ["260415000"], 0, None),
        ({}, ["419984006"], 0, None),  # A clear thin film alone.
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
    assert "260415000" not in bundle.text
    assert bundle.coded("detection-limit")[0]["valueQuantity"]["value"] == 3000
    assert bundle.coded("rapid-test")[0]["valueString"] == "Reactive: P. falciparum"


def test_a_report_goes_from_registered_to_amended(site, reviewer, microscopist_api, export):
    slide = lab.analysed_slide(site, reviewer, infected=3)

    def standing():
        return Report(microscopist_api, f"/api/v1/slides/{slide.pk}/fhir/")

    unsigned = standing()
    assert (unsigned.report["status"], unsigned.observations) == ("registered", [])
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=2)
    signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="Ward 3")
    early = standing()
    assert (early.report["status"], early.observations[0]["status"]) == (
        "preliminary",
        "preliminary",
    )
    final = lab.sign(reading, reviewer)
    assert standing().report["status"] == "final"
    signed.amended(final, reviewer, asexual=5, species=["vivax"])
    amended = standing()
    assert (amended.report["status"], amended.found[1:]) == ("amended", ["74746009"])
    assert "Recounted" in amended.report["conclusion"]
    assert amended.report["id"] == unsigned.report["id"]
    assert export(final).report["conclusion"].startswith("REPLACED by version 3")


def test_the_patient_is_as_exact_as_the_register(site, reviewer, export):
    person = {"name": '<b>"Aïcha"</b>', "sex": "female", "born_on": date(2020, 2, 29)}
    exact = export(signed.result(site, reviewer, "S1", "007", person=person)).patient
    assert (exact["identifier"][0]["value"], exact["name"]) == ("007", [{"text": person["name"]}])
    assert (exact["gender"], exact["birthDate"]) == ("female", "2020-02-29")
    estimate = {"born_on": person["born_on"], "born_on_is_estimate": True}
    result = signed.result(site, reviewer, "S2", "008", person=estimate)
    update_patient(result.patient, reviewer, sex="male")
    rough = export(result).patient
    assert (rough["birthDate"], "gender" in rough) == ("2020", False)
    result.patient.identity.delete()
    assert export(result).patient == {"resourceType": "Patient", "id": rough["id"]}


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
    assert bundle.report["conclusion"].startswith("DEMO")


def test_both_films_are_sent_under_one_outcome(site, reviewer, export):
    bundle = export(signed.result(site, reviewer, thick=signed.thick(30), red_cells=5000))
    assert bundle.found == ["260373001", "30020004"]
    assert "260415000" not in bundle.text
    assert (len(bundle.coded("637-9")), bundle.coded("10710-2", "detection-limit")) == (1, [])
    assert bundle.coded("per-microlitre")[0]["valueQuantity"]["value"] == 480
    thick, thin = bundle.coded("thick-film", "thin-film")
    counts = {code_of(each["code"]): each.get("valueInteger") for each in thick["component"]}
    assert counts == {"fields": 100, "white-cells": 500, "asexual": 30, "film-density": None}
    assert thin["valueString"] == "No parasites seen in 5,000 red cells"


def test_a_rapid_test_alone_is_not_sent_as_microscopy(site, reviewer, export):
    bundle = export(requests.create(site, reviewer, patient="P1", **RAPID_TEST)[0].result)
    (test,) = bundle.observations
    assert [code_of(each["code"]) for each in (bundle.report, test)] == ["70569-9"] * 2
    assert code_of(test["valueCodeableConcept"]) == "260373001"


def test_a_transaction_names_no_id_and_never_rewrites_the_patient(site, reviewer, microscopist_api):
    first = signed.result(site, reviewer, patient="A&B|7", request={"order_number": "ORD-7"})
    path = f"/api/v1/results/{first.pk}/fhir/?type=transaction"
    sent = Report(microscopist_api, path)
    assert sent.report["basedOn"][0]["identifier"]["value"] == "ORD-7"
    assert not any("id" in entry["resource"] for entry in sent.bundle["entry"])
    request = sent.bundle["entry"][-1]["request"]
    assert (request["method"], request["ifNoneExist"].partition("|")[2]) == ("POST", "A%26B%5C%7C7")
    signed.amended(first, reviewer)
    assert microscopist_api.get(path).status_code == 409


@pytest.mark.needs("node")
@pytest.mark.skipif(not CAN_VALIDATE, reason="Needs `npm ci`")
@pytest.mark.parametrize("kind", ["transaction", "batch"])
def test_medplum_keeps_one_report_and_its_own_patient(site, reviewer, microscopist_api, kind):
    def transaction(result):
        path = f"/api/v1/slides/{result.slide_id}/fhir/?type={kind}"
        return Report(microscopist_api, path).bundle

    first = signed.result(site, reviewer, patient="H/7 é&", person={"name": "Awa"}, asexual=50)
    steps = [transaction(first), "rename", transaction(first)]
    signed.amended(first, reviewer, asexual=5, species=["vivax"])  # This version is never sent.
    steps.append(transaction(signed.amended(first, reviewer, thick=signed.CLEAR_THICK, asexual=0)))
    steps.append(transaction(signed.voided(first, reviewer)))
    ran = subprocess.run(["node", SERVER], input=json.dumps(steps), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    once, _renamed, twice, amended, void = json.loads(ran.stdout)

    assert len(twice["Observation"]) == len(once["Observation"])
    statuses = ("final", "final", "amended", "entered-in-error")
    for held, status in zip((once, twice, amended, void), statuses, strict=True):
        (report,), (patient,) = held["DiagnosticReport"], held["Patient"]
        assert (report["status"], len(held["Specimen"])) == (status, 1)
        assert report["subject"]["reference"] == f"Patient/{patient['id']}"
        assert patient["name"] == [{"text": "Awa" if held is once else "Renamed"}]
        valid = [each for each in held["Observation"] if each["status"] != "entered-in-error"]
        listed = {each["reference"] for each in report.get("result", [])}
        assert {f"Observation/{each['id']}" for each in valid} == listed
    assert code_of(amended["DiagnosticReport"][0]["conclusionCode"][0]) == "260415000"
    assert "conclusionCode" not in void["DiagnosticReport"][0]


@pytest.mark.needs("node")
@pytest.mark.skipif(not CAN_VALIDATE, reason="Needs `npm ci`")
def test_an_independent_r4_validator_finds_no_fault(site, reviewer, microscopist_api):
    site.is_demo = True
    site.save()
    bundles = []

    def collect(slide):
        for kind in ("collection", "transaction"):
            path = f"/api/v1/slides/{slide.pk}/fhir/?type={kind}"
            bundles.append(Report(microscopist_api, path).bundle)
        return bundles[-1]["entry"][0]["resource"]["status"]

    unsigned = register.register_slide(site, "P0", "S0", reviewer)
    assert collect(unsigned) == "registered"
    Slide.objects.update(state=Slide.State.WITHDRAWN)
    assert collect(unsigned) == "cancelled"
    person = {"name": "Aïcha", "sex": "female", "born_on": date(2020, 2, 29)}
    request = {
        "order_number": "7",
        "rapid_test": "both",
        "collected_at": datetime(2026, 1, 5, tzinfo=UTC),
    }
    heavy = {"thick": signed.thick(4000, 100, gametocytes=2), "asexual": 400}
    result = signed.result(site, reviewer, person=person, request=request, **heavy)
    collect(result.slide)
    collect(signed.amended(result, reviewer, thick=signed.CLEAR_THICK, asexual=0).slide)
    collect(signed.voided(result, reviewer).slide)
    stated = signed.thick(0, 0, fields=0, stated="seen", stated_per_ul=480)
    collect(signed.result(site, reviewer, "S2", "P2", thick=stated).slide)
    collect(requests.create(site, reviewer, patient="P4", **RAPID_TEST)[0])
    collect(signed.result(site, reviewer, "S3", "P3").slide)

    faulty = json.loads(json.dumps(bundles[-1]).replace('"valueInteger"', '"valueCount"'))
    sent = json.dumps([*bundles, faulty])
    ran = subprocess.run(["node", VALIDATOR], input=sent, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    *problems, of_faulty = json.loads(ran.stdout)
    # It warns that it cannot tell what a urn:uuid refers to. `Report` resolves each of them.
    told = {
        (each["severity"], each["details"]["text"][:33]) for found in problems for each in found
    }
    assert told <= {("warning", 'Invalid reference: got "urn:uuid:')}
    assert "valueCount" in str(of_faulty)


@pytest.mark.needs("node")
@pytest.mark.skipif(not CAN_VALIDATE, reason="Needs `npm ci`")
def test_a_report_that_0_3_0_sent_is_amended_in_place(site, reviewer, reviewer_api, monkeypatch):
    def bundle(kind):
        return Report(reviewer_api, f"/api/v1/slides/{first.slide_id}/fhir/?type={kind}").bundle

    def append_as_then(*args, taken, **values):
        older = {k: v for k, v in taken.items() if k not in ("second_look", "other_readers")}
        return append(*args, taken=older, **values)

    append = versions.append
    with monkeypatch.context() as patch:
        patch.setattr(versions, "append", append_as_then)
        first = signed.result(site, reviewer, asexual=50)
    sent = bundle("collection") | {"type": "transaction"}
    for entry in sent["entry"]:
        entry["request"] = {
            "method": "PUT",
            "url": "{resourceType}/{id}".format(**entry["resource"]),
        }
    signed.amended(first, reviewer, thick=signed.CLEAR_THICK, asexual=0)
    steps = json.dumps([sent, bundle("transaction")])
    ran = subprocess.run(["node", SERVER], input=steps, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    held = json.loads(ran.stdout)[-1]
    assert [len(held[kind]) for kind in ("DiagnosticReport", "Patient", "Specimen")] == [1, 1, 1]
    assert {each["status"] for each in held["Observation"]} == {"amended", "entered-in-error"}
