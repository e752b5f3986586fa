"""Two sites and their people, as every test may ask for them."""

import random

import pytest
from django.db import connection
from django.test import Client
from django.utils import translation
from hypothesis import settings as hypothesis_settings

from continual import field_checks
from diagnosis.quality import cross_checks
from labsite import jobs
from labsite.accounts import tokens
from labsite.db import append_only
from labsite.models import Membership, Role, Site, User

pytest_plugins = ["tests.running", "tests.browsing", "tests.passes"]


hypothesis_settings.register_profile("smearlab", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("smearlab")

PASSWORD = "giemsa stains purple"


@pytest.fixture(autouse=True)
def _own_media_folder(settings, tmp_path_factory):
    settings.MEDIA_ROOT = tmp_path_factory.mktemp("media")


@pytest.fixture(autouse=True)
def _seeded_lotteries(monkeypatch):
    for module in (field_checks, cross_checks):
        monkeypatch.setattr(module, "lottery", random.Random(0))


@pytest.fixture(autouse=True)
def _default_language():
    """A request in French leaves French active in its thread."""
    translation.deactivate()


@pytest.fixture(autouse=True)
def _let_django_empty_append_only_tables(request):
    """After a transactional test Django empties SQLite by DELETE, then restores our triggers."""
    marker = request.node.get_closest_marker("django_db")
    transactional = "transactional_db" in request.fixturenames or (
        marker and marker.kwargs.get("transaction")
    )
    if not transactional or connection.vendor != "sqlite":
        yield
        return
    request.getfixturevalue("transactional_db")
    yield
    with connection.cursor() as cursor:
        for table in append_only.guarded_tables():
            cursor.execute(f"DROP TRIGGER {table}_no_delete")


@pytest.fixture
def sent_tasks(monkeypatch):
    """The `(task, arguments)` pairs that would have gone to the broker, each on its commit."""
    sent = []
    monkeypatch.setattr(jobs, "_publish", lambda task, arguments: sent.append((task, arguments)))
    return sent


@pytest.fixture
def site(db):
    """With no random cross-checks, so that signing always does the same."""
    return Site.objects.create(
        code="kisumu", name="Kisumu", time_zone="Africa/Nairobi", cross_check_share=0
    )


@pytest.fixture
def other_site(db):
    return Site.objects.create(
        code="thies", name="Thiès", time_zone="Africa/Dakar", cross_check_share=0
    )


@pytest.fixture
def make_member(db):
    def make(name, site, role):
        user = User.objects.create_user(name, password=PASSWORD)
        Membership.objects.create(user=user, site=site, role=role)
        return user

    return make


@pytest.fixture
def microscopist(make_member, site):
    return make_member("microscopist", site, Role.MICROSCOPIST)


@pytest.fixture
def reviewer(make_member, site):
    return make_member("reviewer", site, Role.REVIEWER)


@pytest.fixture
def admin(make_member, site):
    return make_member("admin", site, Role.ADMIN)


@pytest.fixture
def outsider(make_member, other_site):
    """The admin of another site."""
    return make_member("outsider", other_site, Role.ADMIN)


@pytest.fixture
def network_admin(db):
    """The superuser, who is a member of no site."""
    return User.objects.create_superuser("network", password=PASSWORD)


@pytest.fixture
def client_for(db):
    def signed_in(user):
        client = Client()
        client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        return client

    return signed_in


@pytest.fixture
def api_client_for(db):
    def with_token(user, site):
        return Client(headers={"Authorization": f"Bearer {tokens.issue(user, site, 'phone')}"})

    return with_token


@pytest.fixture
def microscopist_client(client_for, microscopist):
    return client_for(microscopist)


@pytest.fixture
def reviewer_client(client_for, reviewer):
    return client_for(reviewer)


@pytest.fixture
def admin_client(client_for, admin):
    return client_for(admin)


@pytest.fixture
def outsider_client(client_for, outsider):
    return client_for(outsider)


@pytest.fixture
def network_admin_client(client_for, network_admin):
    return client_for(network_admin)


@pytest.fixture
def microscopist_api(api_client_for, microscopist, site):
    return api_client_for(microscopist, site)


@pytest.fixture
def reviewer_api(api_client_for, reviewer, site):
    return api_client_for(reviewer, site)


@pytest.fixture
def admin_api(api_client_for, admin, site):
    return api_client_for(admin, site)


@pytest.fixture
def outsider_api(api_client_for, outsider, other_site):
    return api_client_for(outsider, other_site)
