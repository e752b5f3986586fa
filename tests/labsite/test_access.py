import pytest
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.utils import timezone

from labsite import access
from labsite.models import ApiToken, Membership, Role


@access.site_view(Role.REVIEWER)
def time_zone_view(request, site):
    return HttpResponse(timezone.get_current_timezone_name())


def visit(rf, user, code):
    request = rf.get("/")
    request.user = user
    return time_zone_view(request, code=code)


def test_each_role_includes_the_ones_before_it(site, microscopist, reviewer, admin):
    held = {
        user.username: [role for role in Role if access.has_role(user, site, role)]
        for user in (microscopist, reviewer, admin)
    }
    assert held == {
        "microscopist": ["clinician", "microscopist"],
        "reviewer": ["clinician", "microscopist", "reviewer"],
        "admin": ["clinician", "microscopist", "reviewer", "admin"],
    }


def test_restrict_gives_rows_to_active_members_only(site, reviewer, outsider, network_admin):
    row = ApiToken.objects.create(user=reviewer, site=site, name="any row with a site")
    rows = access.SiteQuerySet(ApiToken)
    assert list(rows.restrict(reviewer)) == [row]
    assert not rows.restrict(reviewer, Role.ADMIN)
    reviewer.is_active = False
    for visitor in (None, AnonymousUser(), outsider, network_admin, reviewer):
        assert not rows.restrict(visitor)


def test_a_token_narrows_its_user_to_one_site(site, other_site, reviewer):
    Membership.objects.create(user=reviewer, site=other_site, role=Role.ADMIN)
    assert set(access.sites_for(reviewer)) == {site, other_site}
    reviewer.token_site_id = site.pk
    assert list(access.sites_for(reviewer)) == [site]


def test_a_site_view_runs_in_the_sites_time_zone(rf, reviewer):
    assert visit(rf, reviewer, "KISUMU").content == b"Africa/Nairobi"
    assert timezone.get_current_timezone_name() == "UTC"


def test_a_site_view_hides_from_outsiders(rf, site, outsider, network_admin):
    for user, code in [(outsider, "kisumu"), (network_admin, "kisumu"), (outsider, "no\0where")]:
        with pytest.raises(Http404):
            visit(rf, user, code)


def test_a_site_view_names_the_missing_role(rf, microscopist):
    with pytest.raises(PermissionDenied, match="Reviewer"):
        visit(rf, microscopist, "kisumu")
