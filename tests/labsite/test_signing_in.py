from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed

from benchmarks.harness.installation import PASSWORD
from labsite import access
from labsite.accounts import links
from labsite.accounts.authentication import BearerAuthentication
from labsite.models import ApiToken, Membership, Role


def sign_in(client, name, password=PASSWORD):
    return client.post("/sign-in/", {"username": name, "password": password}).status_code


def test_a_phones_capital_and_space_do_not_matter(reviewer, client):
    assert sign_in(client, "Reviewer ") == 302


def test_five_wrong_passwords_lock_that_name_only(reviewer, admin, client):
    names = ["reviewer", "Reviewer", "REVIEWER", "reviewer ", "reViewer"]
    assert [sign_in(client, name, "wrong") for name in names] == [200, 200, 200, 200, 429]
    assert sign_in(client, "reviewer") == 429
    assert sign_in(client, "admin") == 302
    links.set_password(reviewer, PASSWORD)
    assert sign_in(client, "reviewer") == 302


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000])
def test_a_nonsense_name_is_just_refused(db, client, name):
    assert sign_in(client, name) == 200


@pytest.mark.parametrize(("accept", "renewed"), [("text/html", True), ("*/*", False)])
def test_only_a_person_puts_off_the_idle_sign_out(reviewer_client, accept, renewed):
    Session.objects.update(expire_date=timezone.now() + timedelta(minutes=1))
    reviewer_client.get("/account/", headers={"Accept": accept})
    left = Session.objects.get().expire_date - timezone.now()
    assert round(left / timedelta(minutes=1)) == (30 if renewed else 1)


def test_an_idle_page_goes_to_the_sign_in_form_and_back(reviewer_client):
    Session.objects.update(expire_date=timezone.now())
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/sites/kisumu/"}
    reply = reviewer_client.get("/account/", headers=headers)
    assert (reply.status_code, reply["HX-Redirect"]) == (401, "/sign-in/?next=/sites/kisumu/")


def test_changing_a_password_signs_out_everywhere_else(reviewer, client_for):
    here, elsewhere = client_for(reviewer), client_for(reviewer)
    form = {"new_password1": "a fresh thin film", "new_password2": "a fresh thin film"}
    assert here.post("/account/password/", {**form, "old_password": "wrong"}).status_code == 200
    assert here.post("/account/password/", {**form, "old_password": PASSWORD}).status_code == 302
    assert [each.get("/account/").status_code for each in (here, elsewhere)] == [200, 302]


def test_a_token_opens_one_site_until_it_is_revoked(
    site, other_site, reviewer, reviewer_client, rf
):
    form = {"name": "Bench phone", "site": other_site.pk}
    assert "secret" not in reviewer_client.post("/account/", form).context
    Membership.objects.create(user=reviewer, site=other_site, role=Role.REVIEWER)
    secret = reviewer_client.post("/account/", form).context["secret"]
    assert secret not in str(ApiToken.objects.values().get())

    request = rf.get("/", headers={"Authorization": f"Bearer {secret}"})
    user, token = BearerAuthentication().authenticate(request)
    assert list(access.sites_for(user)) == [other_site]

    reviewer_client.post(f"/account/tokens/{token.pk}/revoke/")
    with pytest.raises(AuthenticationFailed, match="revoked"):
        BearerAuthentication().authenticate(request)
