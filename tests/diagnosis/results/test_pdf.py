import io

import pytest
import typst
from django.core.files.storage import default_storage
from django.urls import reverse
from django.utils import translation
from pypdf import PdfReader

from diagnosis.intake import details
from diagnosis.models import PatientIdentity, Result
from diagnosis.patients.details import update_patient
from diagnosis.results import amendments, signing
from diagnosis.results.pdf import fonts, render
from diagnosis.review import readings
from tests.diagnosis import lab


@pytest.fixture(autouse=True)
def _only_the_shipped_fonts(monkeypatch):
    shipped = typst.Fonts(False, False, [str(fonts.FOLDER)])
    monkeypatch.setattr(fonts, "available", lambda: shipped)
    fonts._covered.cache_clear()
    yield
    fonts._covered.cache_clear()


def only_page(data):
    (page,) = PdfReader(io.BytesIO(data)).pages
    return page


def printed(result):
    return only_page(render.render(Result.objects.get(pk=result.pk)))


def signed_for(name, site, reviewer):
    slide = lab.analysed_slide(site, reviewer)
    PatientIdentity.objects.update(name=name)
    return lab.read(slide, reviewer)


def says(page, *phrases):
    """Whether each phrase is on the page, wherever its lines break."""
    text = "".join(page.extract_text().replace("\u200b", "").split())
    return [phrase for phrase in phrases if "".join(phrase.split()) in text] == list(phrases)


def test_a_result_prints_its_counts_cells_bundle_and_signer(site, reviewer, microscopist_client):
    reviewer.full_name = "Achieng Odhiambo"
    reviewer.save()
    slide = lab.analysed_slide(site, reviewer, 'S/1"\\é', infected=3)
    details.update_slide(slide, reviewer, rapid_test="falciparum")
    details.state_thick_film(slide, reviewer, stated="seen", stated_per_ul=1200)
    result = lab.read(slide, reviewer, parasites=3, count="thin-photos")

    reply = microscopist_client.get(reverse("result-pdf", args=[site.code, result.pk]))
    assert reply["Content-Disposition"] == 'attachment; filename="result-s1e-v1.pdf"'
    page = only_page(reply.content)
    assert says(page, "Positive", "375,000 parasites per µL", "3 of 40 red cells")
    assert says(page, "does not stand: Thick film, reported without counts")
    assert says(page, "URGENT", "P. falciparum", "drawn-truth", "Signed by Achieng Odhiambo")
    assert says(page, "Thick film (entered by hand) Parasites seen (1,200 per µL)")
    assert says(page, "Rapid test (entered by hand) Reactive: P. falciparum")
    assert says(page, f"{result.signed_at.astimezone(site.zone):%H:%M}", "Africa/Nairobi")
    assert len(page.images) == 3
    assert not any(says(page, mark) for mark in ("DEMO", "PRELIMINARY", "AMENDED", "[U+"))


def test_a_manual_count_with_none_seen_never_says_negative(site, reviewer):
    reading = readings.open_slide(lab.analysed_slide(site, reviewer), reviewer)
    count = {"red_cells": 5000, "asexual": 0, "gametocytes": 0}
    lab.act(reading, reviewer, "manual_count", count=count)
    result = lab.sign(reading, reviewer)
    page = printed(result)
    assert says(page, "No parasites seen in 5,000 red cells", "up to 3,000 parasites per µL")
    assert says(page, "Manual, at the microscope", "repeat the smear after 12 hours")
    assert not says(page, "drawn-truth")
    assert "negativ" not in page.extract_text().lower()
    with translation.override("fr"):
        assert says(printed(result), "Signé par")


def test_each_version_says_where_it_stands(site, reviewer):
    site.is_demo = True
    site.save()
    slide = lab.analysed_slide(site, reviewer, infected=1)
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer, parasites=1)
    early = signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="Ward 3")
    assert says(printed(early), "DEMO", "PRELIMINARY", "Who was told Ward 3")

    final = lab.sign(reading, reviewer)
    assert says(printed(early), "Preliminary result", "REPLACED by version 2")
    reading = amendments.reopen(slide, reviewer)
    assert says(printed(final), "UNDER REVIEW AGAIN")
    signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="Ward 3")
    assert says(printed(final), "REPLACED by version 3")

    amended = lab.sign(reading, reviewer, reason="Checked again")
    assert says(printed(final), "REPLACED by version 4")
    assert says(printed(amended), "AMENDED", "Reason for the amendment Checked again")


@pytest.mark.parametrize("letter", ["W", "张"])
def test_the_longest_inputs_stay_whole_on_one_page(site, reviewer, admin, letter):
    def longest(length, end):
        return letter * (length - 1) + end

    site.name, site.is_demo, site.second_reader = longest(120, "a"), True, True
    site.save()
    for person, end in [(reviewer, "b"), (admin, "c")]:
        person.full_name = longest(150, end)
        person.save()
    slide = lab.analysed_slide(site, reviewer, longest(64, "d"), longest(64, "e"), infected=6)
    update_patient(slide.patient, reviewer, name=longest(200, "f"), sex="female")
    details.update_slide(slide, reviewer, requester=longest(120, "g"), rapid_test="both")
    details.state_thick_film(slide, reviewer, stated="seen")
    species = ["falciparum", "vivax", "ovale", "malariae", "knowlesi"]
    lab.read(slide, reviewer, 6)
    lab.read(slide, admin, 6)
    reading = amendments.reopen(slide, reviewer)
    lab.act(reading, reviewer, "species", species=species)
    lab.sign(reading, reviewer, reason=longest(300, "h"))
    result = lab.read(slide, admin, 6, species)

    with translation.override("fr"):
        page = printed(result)
    lengths = (120, 150, 150, 64, 64, 200, 120, 300)
    assert says(page, *map(fonts.printable, map(longest, lengths, "abcdefgh")))
    assert len(page.images) == 6


def test_markup_in_a_name_stays_text(site, reviewer):
    name = '#read("pdf.py") *b* <i> $x$ \\ @me ]) -- "q" // &amp;'
    result = signed_for(name, site, reviewer)
    assert says(printed(result), name)


@pytest.mark.parametrize(
    ("name", "font"),
    [
        ("Nguyễn Ɗanjuma Ọláyínká Иван", "NotoSans-Regular"),
        ("فاطمة أحمد", "NotoSansArabic"),
        ("አበበ ቢቂላ", "NotoSansEthiopic"),
        ("लक्ष्मी", "NotoSansDevanagari"),
        ("สมชาย", "NotoSansThai"),
    ],
)
def test_names_are_set_in_their_own_script(site, reviewer, name, font):
    result = signed_for(name, site, reviewer)
    page = printed(result)
    assert any(font in each["/BaseFont"] for each in page["/Resources"]["/Font"].values())
    assert not says(page, "[U+")


def test_what_cannot_be_printed_is_numbered_under_a_warning(site, reviewer):
    result = signed_for("Li 张\u202eab", site, reviewer)
    assert says(printed(result), "Li [U+5F20][U+202E]ab", "Check the names and codes")


def test_a_result_still_prints_without_its_photo_or_its_patients_name(site, reviewer):
    result = lab.signed_result(site, reviewer, infected=1)
    field = result.slide.fields.get()
    for lost in (field.analysis.tiles, field.image):
        default_storage.delete(lost.name)
    PatientIdentity.objects.all().delete()
    assert says(printed(result), "Photo not available", "(erased)", "Parasitaemia")


def test_photos_of_both_films_print_their_counts_and_cells(site, reviewer):
    lab.analysed_field(site, reviewer, red_cells=100, infected=1)
    slide = lab.thick_field(site, reviewer, suspects=7, white_cells=4).slide
    result = lab.read(slide, reviewer, parasites=8)
    page = printed(result)
    assert says(page, "14,000 parasites per µL", "Asexual parasites: 7 · White cells: 4")
    assert says(page, "Thick film In photos", "Thin film In photos", "Few white cells were counted")
    films = [example["film"] for example in result.snapshot["examples"]]
    assert (sorted(films), len(page.images)) == (["thick"] * 5 + ["thin"], 6)
    assert says(page, "Parasite (thick film)")
    suspects = {film: each["suspects"] for film, each in result.snapshot["model_by_film"].items()}
    assert (suspects, result.snapshot["model"]["suspects"]) == ({"thick": 7, "thin": 1}, 1)


def test_thick_photos_with_no_parasite_rule_nothing_out(site, reviewer):
    slide = lab.thick_field(site, reviewer, suspects=1).slide
    reading = readings.open_slide(slide, reviewer)
    lab.decide(reading, reviewer)
    assert lab.state(reading).finding.inconclusive_because == "photos_only"
    count = {"fields": 100, "white_cells": 0, "asexual": 0, "gametocytes": 0}
    lab.act(reading, reviewer, "thick_count", count=count)
    page = printed(lab.sign(reading, reviewer))
    assert says(page, "No parasites seen in 100 fields", "Manual, at the microscope")
