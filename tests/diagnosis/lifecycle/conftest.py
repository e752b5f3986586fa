import pytest

from labsite.models import Role


@pytest.fixture(autouse=True)
def _own_home(settings, tmp_path, sent_tasks):
    settings.SMEARLAB_HOME = tmp_path


@pytest.fixture
def readers(site, make_member):
    return [make_member(name, site, Role.REVIEWER) for name in ("amina", "baraka", "chege")]


@pytest.fixture
def two_readers_needed(site):
    site.second_reader = True
    site.save()


@pytest.fixture
def expert(make_member, other_site):
    """A reviewer of another site, who takes referrals."""
    user = make_member("expert", other_site, Role.REVIEWER)
    user.memberships.update(takes_referrals=True)
    return user


@pytest.fixture(autouse=True)
def _stay_signed_in(settings):
    """A long run rolls back each renewal of a sign-in, which would end after half an hour."""
    settings.SESSION_COOKIE_AGE = 24 * 3600
