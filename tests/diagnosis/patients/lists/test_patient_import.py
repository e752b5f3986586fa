"""Importing a list: by the command, and through the page."""

import re
from datetime import date
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from diagnosis import codes
from diagnosis.intake.register import register_patient
from diagnosis.models import PatientIdentity
from diagnosis.patients.details import update_patient
from diagnosis.patients.lists import views
from labsite.models import AuditEntry

URL = "/sites/kisumu/admin/import-patients/"
HEADER = "Code;Name;Sex;Date of birth\n"
AISSA = ("K-1", "Aïssa Diop", "female", date(1990, 3, 25))


def patients(site):
    known = PatientIdentity.objects.filter(site=site).order_by("code")
    return list(known.values_list("code", "name", "sex", "born_on"))


@pytest.fixture
def aissa(site, admin):
    patient = register_patient(site, "K-1")
    update_patient(patient, admin, name=AISSA[1], sex=AISSA[2], born_on=AISSA[3])


@pytest.fixture
def load(run, site, tmp_path):
    def load(rows, *options, **expect):
        (tmp_path / "list.csv").write_text(HEADER + rows)
        return run("import-patients", site, tmp_path / "list.csv", *options, **expect)

    return load


def test_a_list_makes_patients_once(load, site, other_site):
    register_patient(other_site, "007")
    assert "New patient: 1" in load("007;Otieno;M;", "--dry-run")
    assert patients(site) == []
    load("007;Otieno;M;")
    assert "Already here: 1" in load("007;Otieno;M;")
    assert patients(site) == [("007", "Otieno", "male", None)]
    assert patients(other_site) == [("007", "", "", None)]
    assert register_patient(site, "007").split == codes.split_for(site.code, "007")
    assert AuditEntry.objects.get(action="patients.imported").after["new"] == 1


def test_gaps_are_filled_and_nothing_is_blanked_or_respelt(load, site):
    load("K-1;Aïssa Diop;;1990")
    assert "Details added: 1" in load(" k-1 ;DIOP, Aissa;F;1990-03-25")
    assert "Already here: 1" in load("k-1;;;1991")
    assert patients(site) == [AISSA]
    assert not PatientIdentity.objects.get().born_on_is_estimate
    assert "1990" not in str(list(AuditEntry.objects.values_list("before", "after")))


@pytest.mark.usefixtures("aissa")
@pytest.mark.parametrize("row", ["k-1;Awa Ba;;", "K-1;;M;", "K-1;;;1990-03-26", "K-1;;;1970"])
def test_another_persons_details_never_replace_a_patients(load, site, row):
    assert "Line 3: The site has patient K-1 as" in load(f"K-2;;;\n{row}", fails=True)
    assert patients(site) == [AISSA]
    assert "In conflict: 1" in load(f"K-2;;;\n{row}", "--skip-conflicts")
    assert patients(site) == [AISSA, ("K-2", "", "", None)]


def test_a_code_that_lost_its_zeros_makes_no_second_patient(load, site):
    register_patient(site, "007")
    assert "drop the leading zeros" in load("7;Otieno;;", fails=True)


def test_one_bad_row_stops_the_list(load, site):
    said = load("K-1;;;\nK-2;;;01/02/1990", fails=True)
    assert "Line 3: The date “01/02/1990” is ambiguous" in said
    assert "--date-order" in said
    assert patients(site) == []


def preview(client, data):
    return client.post(URL, {"file": SimpleUploadedFile("list.csv", data)})


def submit(client, page, **fields):
    """Post the page's form, as a browser would."""
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    ticked = re.findall(r'type="radio" name="(\w+)" value="([^"]*)" checked', page.text)
    chosen = re.findall(
        r'name="(column-\d+)"(?:(?!</select)[\s\S])*?"([\w-]+)" selected', page.text
    )
    form = {name: unescape(value) for name, value in (*hidden, *ticked, *chosen)}
    return client.post(URL, form | fields, follow=True)


def test_the_page_asks_previews_and_then_imports(admin_client, site):
    page = preview(admin_client, (HEADER + "007;<b>Aïssa</b>;F;01/02/1990").encode("cp1252"))
    assert "How was the file saved?" in page.text
    page = submit(admin_client, page, encoding="windows-1252")
    assert "How are the dates written?" in page.text
    assert 'name="confirm"' not in page.text
    page = submit(admin_client, page, encoding="windows-1252", date_order="dmy")
    assert "&lt;b&gt;Aïssa" in page.text
    assert "1 Feb 1990" in page.text
    assert patients(site) == []
    assert "New patients: 1." in submit(admin_client, page, confirm="").text
    assert patients(site) == [("007", "<b>Aïssa</b>", "female", date(1990, 2, 1))]


ROW_NUMBERS = "ID,OPD No,Name,Age,Age unit\n1,2231/26,Awa,8,months\n2,2232/26,Ali,4,years"


def test_the_page_imports_only_the_columns_that_were_previewed(admin_client, site):
    page = preview(admin_client, ROW_NUMBERS.encode())
    assert "may only number the rows" in page.text
    page = submit(admin_client, page, **{"column-1": "ignore", "column-2": "code"})
    assert "8 months" in page.text
    page = submit(admin_client, page, confirm="", **{"column-3": "ignore"})
    assert "Your choices have changed" in page.text
    assert patients(site) == []
    submit(admin_client, page, confirm="")
    assert [row[:2] for row in patients(site)] == [("2231/26", ""), ("2232/26", "")]


def test_the_command_shows_the_columns_and_takes_a_choice(run, site, tmp_path):
    (file := tmp_path / "list.csv").write_text(ROW_NUMBERS)
    said = run("import-patients", site, file, fails=True)
    assert "Column 1, ID: ?\nColumn 2, OPD No: ignore\nColumn 3, Name: name" in said
    assert "--column" in said
    run("import-patients", site, file, "--column", "OPD No=code")
    baby = PatientIdentity.objects.get(code="2231/26")
    assert baby.age_on(timezone.localdate(None, site.zone)) == "8 months"


def test_a_conflict_that_arises_after_the_preview_stops_the_import(admin_client, site, request):
    page = preview(admin_client, (HEADER + "K-1;Awa Ba;;\nK-2;;;").encode())
    request.getfixturevalue("aissa")
    page = submit(admin_client, page, confirm="")
    assert "Nothing was imported." in page.text
    assert patients(site) == [AISSA]
    assert "Left out: 1." in submit(admin_client, page, confirm="", skip_conflicts="on").text


def test_the_largest_file_gets_through_the_preview_and_a_larger_is_refused(admin_client, site):
    rows = (f"{number};;;;{'x' * 99_000}\n" for number in range(18))
    data = (HEADER.replace("\n", ";Remarks\n") + "".join(rows)).encode().ljust(views.MAX_BYTES)
    assert "over the limit of 1.8 MB" in preview(admin_client, data + b" ").text
    submit(admin_client, preview(admin_client, data), confirm="")
    assert len(patients(site)) == 18


def test_only_the_sites_admin_may_import(
    site, reviewer_client, outsider_client, network_admin_client
):
    clients = (reviewer_client, outsider_client, network_admin_client)
    assert [preview(client, b"code\nK-1").status_code for client in clients] == [403, 404, 404]


def test_a_demo_site_takes_no_real_patients(load, site):
    site.is_demo = True
    site.save()
    assert "demo site" in load("K-1;;;", fails=True)
