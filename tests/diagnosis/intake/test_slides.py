import pytest
from django.urls import reverse

from diagnosis.exceptions import Forbidden
from diagnosis.intake import details, refiling
from diagnosis.intake.register import register_slide
from diagnosis.intake.views import slides
from diagnosis.models import Reading, Slide
from diagnosis.review import readings
from tests.diagnosis import lab


def test_a_search_is_paged_newest_first_and_keeps_to_the_site(
    site, other_site, admin, admin_client, outsider, monkeypatch
):
    monkeypatch.setattr(slides, "PAGE_SIZE", 2)
    for patient, code in [("Ward-1", "A"), ("P2", "B"), ("P3", "C-WARD"), ("Ward-1", "D")]:
        register_slide(site, patient, code, admin)
    register_slide(other_site, "Ward-1", "E", outsider)

    def found(page):
        shown = admin_client.get(reverse("slides", args=[site.code]), {"q": "ward", "page": page})
        codes = [slide.code for slide, _result in shown.context["rows"]]
        return codes, shown.context["page"].paginator.count

    assert [found(1), found(2)] == [(["D", "C-WARD"], 3), (["A"], 3)]


@pytest.mark.parametrize("url", ["/sites/kisumu/slides/?q=", "/sites/kisumu/patients/?q="])
def test_a_very_long_search_is_refused_and_finds_nothing(site, admin, admin_client, url):
    register_slide(site, "P1", "S1", admin)
    page = admin_client.get(url + "a " * 50_000)
    assert (page.status_code, page.context["rows"]) == (400, [])
    assert "at most 200 characters" in page.text


@pytest.mark.parametrize("collection", ["slides", "patients"])
def test_the_api_refuses_a_very_long_search(admin_client, collection):
    assert admin_client.get(f"/api/v1/{collection}/", {"search": "a" * 100_000}).status_code == 400


def test_the_slide_page_leaves_rejected_fields_out_of_its_count(site, reviewer, reviewer_client):
    slide = lab.analysed_slide(site, reviewer, red_cells=40)
    blurred = lab.analysed_field(site, reviewer, red_cells=20)
    reading = readings.open_slide(slide, reviewer)
    lab.act(reading, reviewer, "verdict", field=blurred.pk, name="rejected", reason="other")
    url = reverse("slide", args=[site.code, slide.pk])
    assert "40 of 5,000 red cells" in reviewer_client.get(url).text
    lab.sign(reading, reviewer)
    assert "40 of 5,000 red cells" in reviewer_client.get(url).text


def test_editing_a_withdrawn_slide_leaves_it_out_of_the_queue(site, reviewer):
    slide = register_slide(site, "P1", "S1", reviewer)
    refiling.withdraw_slide(slide, reviewer, reason="Broken")
    edited = details.update_slide(slide, reviewer, requester="Dr Sow")
    assert (edited.requester, Slide.objects.get().state) == ("Dr Sow", "withdrawn")


def test_only_the_priority_is_corrected_without_an_amendment(site, reviewer):
    slide = lab.signed_result(site, reviewer).slide
    assert details.update_slide(slide, reviewer, priority="urgent").state == "signed"
    assert details.update_slide(slide, reviewer, case="follow_up").awaits_amendment


@pytest.fixture
def typed_positive(site, admin):
    slide = lab.analysed_slide(site, admin, "S-SECRET")
    details.state_thick_film(slide, admin, stated="seen", stated_per_ul=4321)
    lab.read(details.update_slide(slide, admin, rapid_test="falciparum"), admin, species=())
    return Slide.objects.get()


def test_a_cross_checker_cannot_find_or_read_the_slide(typed_positive, reviewer, reviewer_client):
    slide, get = typed_positive, reviewer_client.get
    own = [reverse(name, args=["kisumu", slide.pk]) for name in ("slide", "slide-edit")]
    own += [f"/api/v1/slides/{slide.pk}/", f"/sites/kisumu/slides/{slide.pk}/scan/"]
    lists = [
        "/sites/kisumu/slides/",
        "/api/v1/slides/",
        f"/sites/kisumu/patients/{slide.patient_id}/",
    ]
    assert all("S-SECRET" in get(url).text for url in own + lists)

    Reading.objects.create(
        site=slide.site, slide=slide, round=1, kind="cross_check", reader=reviewer
    )
    assert {get(url).status_code for url in own} == {404}
    assert not any("S-SECRET" in get(url).text or "4,321" in get(url).text for url in lists)
    assert get("/sites/kisumu/patients/?q=S-SECRET").context["rows"] == []


def test_a_blind_second_reader_sees_no_other_test(typed_positive, reviewer, reviewer_client):
    slide, get = typed_positive, reviewer_client.get
    Reading.objects.create(site=slide.site, slide=slide, round=1, kind="second", reader=reviewer)
    for name in ("slide", "slide-edit"):
        page = get(reverse(name, args=["kisumu", slide.pk])).text
        assert not any(told in page for told in ("4321", "4,321", "Reactive"))
    shown = get(f"/api/v1/slides/{slide.pk}/").json()
    assert [shown[name] for name in ("thick_film", "thick_film_per_ul", "rapid_test")] == [
        "",
        None,
        "",
    ]
    with pytest.raises(Forbidden):
        details.state_thick_film(slide, reviewer, stated="seen")
