from datetime import date, timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.exceptions import Refused
from diagnosis.intake import register
from diagnosis.models import PatientIdentity, Slide
from diagnosis.patients import ages
from diagnosis.patients.details import update_patient

DAYS = st.dates(date(2020, 1, 1), date(2040, 1, 1))


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 120), st.sampled_from(list(ages.LARGEST)), DAYS)
def test_a_stated_age_holds_on_its_day_and_the_days_around(age, unit, day):
    born_on = ages.estimate_birth(age, unit, day)
    slack = {"years": 150, "months": 10, "weeks": 3, "days": 0}[unit]
    for shift in (-slack, 0, slack):
        assert ages.age_in(unit, born_on, day + timedelta(days=shift)) == age


@pytest.mark.parametrize(
    ("age", "unit", "words"),
    [
        (0, "years", "Under 1 year"),
        (1, "years", "1 year"),
        (18, "months", "18 months"),
        (1, "months", "1 month"),
        (3, "weeks", "3 weeks"),
        (0, "days", "0 days"),
        (12, "days", "12 days"),
    ],
)
def test_an_age_is_shown_as_it_was_stated(age, unit, words):
    day = date(2026, 3, 31)
    born_on = ages.estimate_birth(age, unit, day)
    assert (
        PatientIdentity(born_on=born_on, born_on_is_estimate=True, age_unit=unit).age_on(day)
        == words
    )


@pytest.fixture
def slide(site, microscopist):
    return register.register_slide(site, "P1", "S1", microscopist)


def test_an_age_of_five_stays_five_when_the_smear_is_of_yesterday(slide, microscopist_client):
    url = reverse("slide-edit", args=["kisumu", slide.pk])
    microscopist_client.post(url, {"age": 5, "age_unit": "years"})
    yesterday = (timezone.now() - timedelta(days=1)).strftime("%Y-%m-%dT%H:%M")
    page = microscopist_client.post(url, {"collected_at": yesterday}, follow=True)
    assert page.context["slide"].collected_at is not None
    assert page.context["age"] == "5 years"


def test_an_age_never_replaces_an_exact_date_of_birth(slide, microscopist, microscopist_client):
    born_on = timezone.localdate() - timedelta(days=3 * 365 + 40)
    update_patient(slide.patient, microscopist, born_on=born_on)
    url = reverse("slide-edit", args=["kisumu", slide.pk])
    refused = microscopist_client.post(url, {"age": 7, "age_unit": "years"})
    assert "does not fit the date of birth" in refused.text
    assert microscopist_client.post(url, {"age": 3, "age_unit": "years"}).status_code == 302
    identity = PatientIdentity.objects.get()
    assert (identity.born_on, identity.born_on_is_estimate) == (born_on, False)


def test_a_name_is_entered_and_corrected_and_an_open_bench_must_reload(slide, microscopist_client):
    url = reverse("patient-edit", args=["kisumu", slide.patient_id])
    microscopist_client.post(url, {"name": " Aissa   Diopp", "born_on": "25/03/2004"})
    assert 'name="initial-born_on" value="2004-03-25"' in microscopist_client.get(url).text
    page = microscopist_client.post(url, {"name": "Aïssa Diop"}, follow=True)
    assert "Aïssa Diop" in page.text
    assert PatientIdentity.objects.get().born_on == date(2004, 3, 25)
    assert Slide.objects.get().revision == slide.revision + 2


@pytest.mark.parametrize("name", ["A\x07B", "A\nB", "A\x1b[2J", "\u202eBA", "A\x85B"])
def test_a_name_with_a_control_character_is_refused(slide, microscopist, name):
    with pytest.raises(Refused, match="control characters"):
        update_patient(slide.patient, microscopist, name=name)


def test_a_name_keeps_the_joiner_that_persian_needs(slide, microscopist):
    update_patient(slide.patient, microscopist, name="علی\u200cرضا")
    assert PatientIdentity.objects.get().name == "علی\u200cرضا"
