import re

import pytest

from diagnosis.exceptions import Refused
from diagnosis.models import BlindStudy, Note, PatientIdentity, Slide
from diagnosis.patients import erasure
from diagnosis.referrals import evidence, operations
from diagnosis.referrals.models import Referral
from diagnosis.review import readings
from labsite import access
from labsite.models import Membership, Site
from tests.diagnosis import lab

OPINION = {"outcome": "positive", "species": ["ovale"], "comment": "Fimbriated cells"}


@pytest.fixture
def expert(make_member, other_site):
    user = make_member("expert", other_site, "reviewer")
    user.memberships.update(takes_referrals=True)
    return user


@pytest.fixture
def slide(site, reviewer):
    found = lab.analysed_slide(site, reviewer, "HARD-1", "KSM-SECRET", infected=2)
    PatientIdentity.objects.update(name="Zawadi Achieng")
    return found


@pytest.fixture
def referral(slide, reviewer, expert):
    return operations.refer(
        slide, reviewer, recipient=expert.memberships.get().pk, question="Ovale?"
    )


def page_of(referral):
    return f"/sites/thies/referrals/received/{referral.pk}/"


def test_a_blind_study_hides_the_suspects_from_the_recipient_too(site, slide, referral):
    assert len(evidence.gather(referral).cells) == 2
    Slide.objects.update(study=BlindStudy.objects.create(site=site))
    assert not evidence.gather(Referral.objects.get()).cells


def test_no_photo_fills_the_recipients_page_and_a_late_stage_leads(site, reviewer, expert):
    dirty = lab.thick_field(site, reviewer, suspects=12, score=0.99)
    clean = [lab.thick_field(site, reviewer, suspects=2, score=0.8) for _ in range(3)]
    reading = readings.open_slide(dirty.slide, reviewer)
    lab.act(reading, reviewer, "label", cells=[f"{dirty.pk}:0"], name="infected")
    lab.act(
        reading, reviewer, "label", cells=[f"{clean[0].pk}:0"], name="infected", stage="schizont"
    )
    recipient = expert.memberships.get().pk
    sent = operations.refer(dirty.slide, reviewer, recipient=recipient, question="Which species?")
    shown = [cell.field_id for cell in evidence.gather(sent).cells]
    assert shown[:2] == [clean[0].pk, dirty.pk]
    # All six cells of the clean photos are among them, however the lots break ties.
    assert shown[:14].count(dirty.pk) == 8


def test_a_thick_films_parasites_leave_room_for_the_thin_film(site, slide, reviewer, expert):
    thick = lab.thick_field(site, reviewer, "HARD-1", "KSM-SECRET", suspects=evidence.MOST_CELLS)
    reading = readings.open_slide(slide, reviewer)
    for number in range(evidence.MOST_CELLS):
        lab.act(reading, reviewer, "label", cells=[f"{thick.pk}:{number}"], name="infected")
    recipient = expert.memberships.get().pk
    sent = operations.refer(slide, reviewer, recipient=recipient, question="Which species?")
    is_thick = [cell.field_id == thick.pk for cell in evidence.gather(sent).cells]
    assert is_thick[:4] == [True, False, True, False]


def test_a_slide_goes_to_the_reviewer_and_the_opinion_comes_back(
    slide, reviewer, reviewer_client, expert, client_for
):
    form = {"recipient": expert.memberships.get().pk, "question": "Ovale <or> vivax?"}
    refer = f"/sites/kisumu/slides/{slide.pk}/refer/"
    assert "Waiting for an opinion" in reviewer_client.post(refer, form, follow=True).text
    assert "already waiting" in reviewer_client.post(refer, form).text

    browser, url = client_for(expert), page_of(Referral.objects.get())
    assert "1 slide from another site" in browser.get("/sites/thies/queue/").text
    page = browser.get(url).text
    assert "Ovale &lt;or&gt; vivax?" in page
    assert not re.search("Zawadi|KSM-SECRET", page)
    pictures = re.findall(rf'"({url}fields/[^"]+)"', page)
    assert [browser.get(each)["Content-Type"] for each in pictures] == ["image/jpeg"] * 4

    assert browser.post(url, {"outcome": "positive"}).context["form"].errors
    assert browser.post(url, OPINION | {"outcome": "none_seen"}).context["form"].errors
    lab.read(slide, reviewer, parasites=2, species=["vivax"])
    assert browser.get(url).status_code == 200
    assert browser.post(url, OPINION).status_code == 302
    assert {browser.get(each).status_code for each in [url, *pictures]} == {404}

    assert "news of 1 referred" in reviewer_client.get("/sites/kisumu/queue/").text
    page = reviewer_client.get(f"/sites/kisumu/slides/{slide.pk}/").text
    assert all(words in page for words in ("P. ovale", "Fimbriated", "differs from the signed"))
    reviewer_client.post(f"/sites/kisumu/referrals/{Referral.objects.get().pk}/read/")
    assert "news of 1 referred" not in reviewer_client.get("/sites/kisumu/queue/").text
    history = reviewer_client.get(f"/sites/kisumu/slides/{slide.pk}/history/").text
    assert all(words in history for words in ("Opened a referred slide", "Species: P. ovale"))


def test_the_recipient_sees_that_slide_alone_and_their_colleagues_see_nothing(
    referral,
    site,
    other_site,
    reviewer,
    expert,
    client_for,
    api_client_for,
    outsider_client,
    outsider_api,
):
    browser, api = client_for(expert), api_client_for(expert, other_site)
    own, other = referral.slide.fields.get(), lab.analysed_field(site, reviewer, "S2", "KSM-SECRET")
    received = f"/api/v1/received-referrals/{referral.pk}/"
    assert api.get(received).json()["field_ids"] == [own.pk]
    assert api.get(f"{received}fields/{own.pk}/image/").status_code == 200
    for client, path in [
        (browser, f"{page_of(referral)}fields/{other.pk}/"),
        (browser, f"{page_of(referral)}fields/{other.pk}/cells/0/"),
        (browser, f"/sites/kisumu/slides/{referral.slide_id}/"),
        (api, f"{received}fields/{other.pk}/image/"),
        (api, f"/api/v1/slides/{referral.slide_id}/"),
        (api, f"/api/v1/patients/{referral.slide.patient_id}/"),
        (api, f"/api/v1/referrals/{referral.pk}/"),
        (outsider_client, page_of(referral)),
        (outsider_api, received),
    ]:
        assert client.get(path).status_code == 404, path
    assert outsider_api.get("/api/v1/received-referrals/").json()["results"] == []


@pytest.mark.parametrize("end", ["withdrawn", "erased", "demoted", "removed", "joined"])
def test_the_recipients_access_ends(end, referral, site, admin, expert, client_for):
    browser = client_for(expert)
    assert browser.get(page_of(referral)).status_code == 200
    {
        "withdrawn": lambda: operations.withdraw(referral, admin),
        "erased": lambda: erasure.erase(referral.slide.patient, admin),
        "demoted": lambda: expert.memberships.update(role="microscopist"),
        "removed": lambda: expert.memberships.all().delete(),
        "joined": lambda: Membership.objects.create(user=expert, site=site, role="reviewer"),
    }[end]()
    assert not Referral.objects.shared_with(expert)
    assert browser.post(page_of(referral), OPINION).status_code in (403, 404)
    assert Note.objects.filter(text="Ovale?").exists() == (end != "erased")


def test_only_those_whom_their_admin_named_are_offered(
    slide, site, reviewer, outsider, outsider_client
):
    membership = outsider.memberships.get()
    with pytest.raises(Refused, match="does not take referrals"):
        operations.refer(slide, reviewer, recipient=membership.pk, question="?")
    form = {"role": "admin", "takes_referrals": "on"}
    outsider_client.post(f"/sites/thies/admin/people/{outsider.pk}/", form)
    assert list(access.possible_recipients(site)) == [membership]
    assert not access.possible_recipients(Site.objects.create(code="demo", is_demo=True))


def test_an_opinion_is_kept_from_a_second_reader(
    referral, reviewer, expert, admin_client, admin_api
):
    Site.objects.update(second_reader=True)
    lab.read(referral.slide, reviewer, parasites=2)
    operations.answer(referral, expert, **OPINION)
    for path in ("referrals/", f"slides/{referral.slide_id}/", "admin/audit/"):
        assert "ovale" not in admin_client.get(f"/sites/kisumu/{path}").text.lower()
    assert admin_api.get("/api/v1/referrals/").json()["results"] == []


def test_a_program_refers_and_answers(slide, other_site, expert, reviewer_api, api_client_for):
    (named,) = reviewer_api.get("/api/v1/referrals/recipients/?site=kisumu").json()["results"]
    body = {"slide_id": slide.pk, "recipient": named["id"], "question": "Ovale?"}
    pk = reviewer_api.post("/api/v1/referrals/", body, "application/json").json()["id"]
    api = api_client_for(expert, other_site)
    answer = f"/api/v1/received-referrals/{pk}/answer/"
    assert api.post(answer, OPINION, "application/json").status_code == 200
    read = reviewer_api.post(f"/api/v1/referrals/{pk}/read/").json()
    assert {name: read[name] for name in OPINION} == OPINION
    assert read["read_at"]
    assert reviewer_api.post(f"/api/v1/referrals/{pk}/withdraw/").status_code == 409


def test_a_third_reader_hears_of_an_opinion_that_differs(
    site, slide, referral, reviewer, admin, expert, make_member, client_for
):
    site.second_reader = True
    site.save()
    operations.answer(referral, expert, **OPINION)
    lab.read(slide, reviewer, parasites=2)
    lab.read(slide, admin)
    third = make_member("third", site, "reviewer")
    reading, client = readings.open_slide(slide, third), client_for(third)
    lab.decide(reading, third, parasites=2)
    for species, is_told in (("vivax", True), ("ovale", False)):
        lab.act(reading, third, "species", species=[species])
        cautions = client.get(f"/api/v1/reviews/{reading.pk}/").json()["cautions"]
        assert any("Parasites seen · P. ovale" in line for line in cautions) is is_told
