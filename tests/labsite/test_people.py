"""Managing people through the site admin's pages."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone

from labsite import audit
from labsite.accounts import links, people, tokens
from labsite.models import ApiToken, Membership, OneTimeLink, Role, Site, User
from tests.conftest import PASSWORD

PEOPLE = "/sites/kisumu/admin/people"
NEW_PASSWORD = {"new_password1": "a fresh thin film", "new_password2": "a fresh thin film"}


def add(client, username, role="reviewer", full_name="A B"):
    form = {"username": username, "full_name": full_name, "role": role}
    return client.post(f"{PEOPLE}/new/", form, follow=True)


def link_for(client, user):
    return client.post(f"{PEOPLE}/{user.pk}/link/", follow=True)


def signed_in(client):
    return client.get("/account/").status_code == 200


def test_a_new_person_chooses_a_password_once(admin_client, client):
    link = add(admin_client, "Ada").context["link"]
    assert client.get(link).status_code == 200
    assert (
        client.post(link, {"new_password1": "short", "new_password2": "short"}).status_code == 200
    )
    assert client.post(link, NEW_PASSWORD).status_code == 302
    assert signed_in(client)
    assert Client().post(link, NEW_PASSWORD).status_code == 404
    assert User.objects.get(username="ada").check_password("a fresh thin film")


def test_a_link_ends_when_replaced_or_old(admin_client, reviewer, client):
    first, second = (link_for(admin_client, reviewer).context["link"] for _ in range(2))
    assert [client.get(link).status_code for link in (first, second)] == [404, 200]
    OneTimeLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.get(second).status_code == 404


def test_a_password_link_cannot_set_up_a_network_admin(admin_client, reviewer, client):
    link = link_for(admin_client, reviewer).context["link"]
    assert client.get(link.replace("/password/", "/setup/")).status_code == 404


def test_a_reset_ends_the_old_sign_ins(admin_client, reviewer, reviewer_client, client):
    client.post(link_for(admin_client, reviewer).context["link"], NEW_PASSWORD)
    assert not signed_in(reviewer_client)


@pytest.mark.parametrize("victim", ["outsider", "network_admin"])
def test_an_admin_cannot_take_over_a_wider_account(request, victim, site, admin_client):
    user = request.getfixturevalue(victim)
    assert "is taken" in add(admin_client, user.username.upper()).text
    Membership.objects.create(user=user, site=site, role=Role.MICROSCOPIST)
    assert link_for(admin_client, user).status_code == 403
    assert not OneTimeLink.objects.exists()


def test_a_link_ends_when_its_account_gains_another_site(
    admin_client, reviewer, other_site, client
):
    link = link_for(admin_client, reviewer).context["link"]
    Membership.objects.create(user=reviewer, site=other_site, role=Role.REVIEWER)
    assert client.post(link, NEW_PASSWORD).status_code == 404


def test_a_link_ends_when_its_issuer_is_removed(admin, admin_client, reviewer, client):
    link = link_for(admin_client, reviewer).context["link"]
    admin.memberships.all().delete()
    assert client.post(link, NEW_PASSWORD).status_code == 404


def test_a_demo_site_gives_no_power_over_people(microscopist, microscopist_client, admin_client):
    demo = Site.objects.create(code="demo", name="Demo", is_demo=True)
    Membership.objects.create(user=microscopist, site=demo, role=Role.ADMIN)
    assert "Synthetic demo data" in microscopist_client.get("/sites/demo/admin/").text
    assert microscopist_client.get("/sites/demo/admin/people/new/").status_code == 403
    assert link_for(admin_client, microscopist).status_code == 200


def test_the_network_admin_can_share_a_person_between_sites(site, outsider, network_admin_client):
    User.objects.filter(pk=outsider.pk).update(full_name="Awa Sow")
    assert "belongs to Awa Sow" in add(network_admin_client, "outsider").text
    assert outsider.memberships.count() == 1
    add(network_admin_client, "outsider", full_name="Awa Sow")
    assert outsider.memberships.count() == 2


def test_removal_ends_sign_ins_and_tokens_at_once(site, reviewer, reviewer_client, admin_client):
    secret = tokens.issue(reviewer, site, "phone")
    admin_client.post(f"{PEOPLE}/{reviewer.pk}/remove/")
    assert not signed_in(reviewer_client)
    assert tokens.check(secret) is None

    assert "link" in admin_client.post(f"{PEOPLE}/{reviewer.pk}/back/", follow=True).context
    assert reviewer.memberships.get().role == "reviewer"
    assert tokens.check(secret) is None
    assert [entry.action for entry in audit.history(reviewer)] == [
        "password.link_issued",
        "person.added",
        "person.removed",
    ]


def test_a_removed_persons_username_never_revives_their_account(
    site, reviewer, admin_client, network_admin_client, outsider_client
):
    admin_client.post(f"{PEOPLE}/{reviewer.pk}/remove/")
    for client in (admin_client, network_admin_client):
        assert "a person who was removed" in add(client, "Reviewer").text
    with pytest.raises(ValidationError):
        people.add(site, "reviewer", Role.REVIEWER, actor=None)
    assert outsider_client.post(f"/sites/thies/admin/people/{reviewer.pk}/back/").status_code == 404
    reviewer.refresh_from_db()
    assert not reviewer.is_active


def test_a_link_survives_a_reload_and_a_change_of_language_until_it_is_used(admin_client, client):
    shown = add(admin_client, "ada")
    page, link = shown.request["PATH_INFO"], shown.context["link"]
    assert link in admin_client.get(page).text
    assert (
        link in admin_client.post("/language/", {"language": "fr", "next": page}, follow=True).text
    )
    assert client.post(link, NEW_PASSWORD).status_code == 302
    assert link not in admin_client.get(page, follow=True).text


def test_replacing_a_password_ends_tokens_and_phones(site, reviewer, reviewer_client, admin_client):
    secret = tokens.issue(reviewer, site, "phone", scope=tokens.Scope.CAPTURE)
    reviewer_client.post("/account/password/", {"old_password": PASSWORD, **NEW_PASSWORD})
    assert tokens.check(secret) is None
    secret = tokens.issue(reviewer, site, "program")
    Client().post(link_for(admin_client, reviewer).context["link"], NEW_PASSWORD)
    assert tokens.check(secret) is None


def test_a_reset_shuts_out_the_old_password_before_its_link_is_used(
    site, admin, reviewer, reviewer_client, admin_client
):
    secret = tokens.issue(reviewer, site, "phone")
    link_for(admin_client, reviewer)
    assert tokens.check(secret) is None
    assert reviewer_client.get("/account/password/").status_code == 302
    reviewer.refresh_from_db()
    assert not reviewer.check_password(PASSWORD)
    assert link_for(admin_client, admin).context["link"]


def test_a_first_password_leaves_the_token_that_came_with_its_link(site, admin_client, client):
    link = add(admin_client, "ada").context["link"]
    secret = tokens.issue(User.objects.get(username="ada"), site, "command line")
    assert client.post(link, NEW_PASSWORD).status_code == 302
    assert tokens.check(secret)


@pytest.mark.parametrize("name", ["", " ", "\u200b", "Ada\x1b[2J", "Ada\nObi", "Ada\u202eibO"])
def test_a_name_is_readable_and_has_no_control_character(name, admin_client):
    assert add(admin_client, "ada", full_name=name).context["form"].errors
    assert admin_client.post("/account/name/", {"full_name": name}).context["form"].errors


def test_removal_from_one_site_leaves_the_other(
    site, other_site, outsider, admin_client, client_for
):
    Membership.objects.create(user=outsider, site=site, role=Role.REVIEWER)
    browser, secret = client_for(outsider), tokens.issue(outsider, other_site, "phone")
    admin_client.post(f"{PEOPLE}/{outsider.pk}/remove/")
    assert not signed_in(browser)
    assert tokens.check(secret).user == outsider


def test_the_last_admin_stays(admin, admin_client, reviewer):
    for path in ("", "remove/"):
        reply = admin_client.post(f"{PEOPLE}/{admin.pk}/{path}", {"role": "reviewer"}, follow=True)
        assert "A site needs an admin" in reply.text
    admin_client.post(f"{PEOPLE}/{reviewer.pk}/", {"role": "admin"})
    admin_client.post(f"{PEOPLE}/{admin.pk}/", {"role": "reviewer"})
    assert admin.memberships.get().role == "reviewer"


def test_people_and_tokens_of_another_site_are_not_found(outsider, other_site, admin_client):
    secret = tokens.issue(outsider, other_site, "phone")
    token = ApiToken.objects.get()
    for path in (
        f"{PEOPLE}/{outsider.pk}/remove/",
        f"{PEOPLE}/{outsider.pk}/link/",
        f"/sites/kisumu/admin/tokens/{token.pk}/revoke/",
        f"/account/tokens/{token.pk}/revoke/",
    ):
        assert admin_client.post(path).status_code == 404
    assert tokens.check(secret)


def test_setup_skips_the_site_when_one_exists(site, client):
    password = NEW_PASSWORD["new_password1"]
    form = {"full_name": "Ada", "username": "ada", "password1": password, "password2": password}
    assert client.post(links.issue_for_setup(), form).url == "/network/"
    assert not links.needs_network_admin()
    assert client.get(links.issue_for_setup()).status_code == 404
