import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from diagnosis.capture import pairing
from diagnosis.capture.models import PairingCode
from labsite import home, signals
from labsite.models import ApiToken, Membership

PAGE = "/sites/kisumu/capture/"


def accept(secret):
    body = {"secret": secret, "device": "Bench 2"}
    return Client(enforce_csrf_checks=True).post("/capture/pair/", body, "application/json")


def test_a_code_gives_one_named_token_once(microscopist, microscopist_client):
    secret = re.search(r"/capture/#pair=([\w-]+)", microscopist_client.post(PAGE).text)[1]
    assert secret not in str(list(PairingCode.objects.values()))
    paired = accept(secret).json()
    me = Client().get("/api/v1/me/", headers={"Authorization": f"Bearer {paired['token']}"}).json()
    assert (me["username"], me["sites"][0]["code"]) == ("microscopist", "kisumu")
    assert accept(secret).json()["code"] == "code_spent"
    assert ApiToken.objects.get().name == "Bench 2"


@pytest.mark.parametrize("why", ["expired", "replaced", "removed", "guessed", "clock", "password"])
def test_a_code_that_no_longer_holds_is_refused(site, microscopist, why):
    secret = pairing.offer(site, microscopist)
    if why == "expired":
        PairingCode.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    elif why == "replaced":
        pairing.offer(site, microscopist)
    elif why == "clock":
        PairingCode.objects.update(expires_at=timezone.now() + timedelta(days=365))
    elif why == "password":
        signals.password_changed.send(type(microscopist), user=microscopist)
    elif why == "removed":
        Membership.objects.all().delete()
    assert accept("x" * 32 if why == "guessed" else secret).status_code == 403
    assert not ApiToken.objects.exists()


def test_looking_at_the_page_makes_no_code(microscopist_client):
    assert microscopist_client.get(PAGE).status_code == 200
    assert not PairingCode.objects.exists()


def test_the_code_names_an_address_that_a_phone_can_reach(microscopist_client, settings, tmp_path):
    def page():
        return microscopist_client.post(PAGE, headers={"Host": "localhost:8000"}).text

    settings.SMEARLAB_HOME = tmp_path
    assert "smearlab up --lan" in page()
    home.remember_address(tmp_path, "http://lab.test:8000")
    assert "http://lab.test:8000/capture/#pair=" in page()
    assert "smearlab up --lan" not in page()
    settings.SMEARLAB_URL = "https://lab.example.org"
    assert "https://lab.example.org/capture/#pair=" in page()


def test_the_page_that_phones_keep_is_the_same_for_all(client, microscopist_client):
    assert microscopist_client.get("/capture/").content == client.get("/capture/").content


def test_phones_fetch_the_page_anew_in_another_language(client):
    english, french = (
        client.get("/capture/worker.js", headers={"Accept-Language": language}).content
        for language in ("en", "fr")
    )
    assert english != french
