"""The one place that decides who sees what.

Access comes from membership of a site. The one exception is a `Shared` record, which a site opens
to one named reviewer elsewhere. The network admin manages every site's people and settings, but
sees patients only where they are a member.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from labsite.models import Membership, Role, Site, User

Visitor = User | AnonymousUser | None
View = Callable[..., HttpResponseBase]
Row = TypeVar("Row", bound=models.Model)


class SignedInRequest(HttpRequest):
    """For annotating views: signing in is required by default."""

    user: User


class SiteRequest(SignedInRequest):
    """For annotating views under `site_view`."""

    site: Site  # type: ignore[assignment]  # The stubs expect django.contrib.sites here.
    role: Role | None


def memberships(user: Visitor, role: Role = Role.MICROSCOPIST) -> models.QuerySet[Membership]:
    """The memberships through which `user` acts as at least `role` in this request."""
    if not isinstance(user, User) or not user.is_active:
        return Membership.objects.none()
    found = Membership.objects.filter(user=user, role__in=Role(role).and_above())
    return found if user.token_site_id is None else found.filter(site_id=user.token_site_id)


def sites_for(user: Visitor, role: Role = Role.MICROSCOPIST) -> models.QuerySet[Site]:
    return Site.objects.filter(pk__in=memberships(user, role).values("site"))


def has_role(user: Visitor, site: Site, role: Role) -> bool:
    return memberships(user, role).filter(site=site).exists()


def require_role(user: Visitor, site: Site, role: Role) -> Role:
    """The user's own role at the site. Outsiders get 404, and members below `role` get 403."""
    membership = memberships(user, Role.CLINICIAN).filter(site=site).first()
    if membership is None:
        raise Http404
    if membership.role not in Role(role).and_above():
        raise PermissionDenied(_("This needs the role “%(role)s”.") % {"role": Role(role).label})
    return Role(membership.role)


def is_network_admin(user: Visitor) -> bool:
    return isinstance(user, User) and user.is_superuser and user.token_site_id is None


class SiteQuerySet(models.QuerySet[Row]):
    def restrict(self, user: Visitor, role: Role = Role.MICROSCOPIST) -> Self:
        """Only the rows of sites where `user` has at least `role`: by default, none."""
        return self.filter(site__in=memberships(user, role).values("site"))


class SiteScoped(models.Model):
    """A record that belongs to one site."""

    site = models.ForeignKey(Site, models.PROTECT, related_name="+")

    objects = SiteQuerySet.as_manager()

    class Meta:
        abstract = True


def possible_recipients(site: Site) -> models.QuerySet[Membership]:
    """The reviewers of other sites to whom `site` may open a record. Demo sites take no part."""
    found = Membership.objects.filter(
        takes_referrals=True,
        role__in=Role.REVIEWER.and_above(),
        user__is_active=True,
        site__is_demo=False,
    )
    return found.none() if site.is_demo else found.exclude(user__memberships__site=site)


class SharedQuerySet(SiteQuerySet[Row]):
    def shared_with(self, user: Visitor) -> Self:
        """The rows that other sites have opened to `user`, who must still be a reviewer.

        Someone who has since joined the sharing site follows its rules, blinding included.
        """
        where = memberships(user, Role.REVIEWER).filter(user=models.OuterRef("recipient"))
        is_member = Membership.objects.filter(
            user=models.OuterRef("recipient"), site=models.OuterRef("site")
        )
        return self.filter(
            models.Exists(where.filter(site=models.OuterRef("recipient_site"))),
            ~models.Exists(is_member),
            ended_at=None,
        )


class Shared(SiteScoped):
    """A site's record that one person at another site may read until it ends.

    It opens nothing else: `restrict` and `site_view` still refuse them the sharing site.
    """

    recipient = models.ForeignKey(User, models.PROTECT, related_name="+")
    recipient_site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    ended_at = models.DateTimeField(null=True)

    objects = SharedQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        abstract = True


def site_view(
    role: Role = Role.MICROSCOPIST, *, or_network_admin: bool = False
) -> Callable[[View], View]:
    """Guard a view under `sites/<code>/`, and call it as `view(request, site, ...)`.

    The view runs in the site's time zone, and the page frame shows the site.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: SiteRequest, code: str, **kwargs: Any) -> HttpResponseBase:
            site = Site.objects.filter(code__iexact=code).first() if code.isprintable() else None
            if site is None:
                raise Http404
            if or_network_admin and is_network_admin(request.user):
                own = memberships(request.user, Role.CLINICIAN).filter(site=site).first()
                request.role = Role(own.role) if own else None
            else:
                request.role = require_role(request.user, site, role)
            request.site = site
            with timezone.override(site.zone):
                response = view(request, site, **kwargs)
                if isinstance(response, SimpleTemplateResponse):
                    response.render()
            return response

        return guarded

    return decorate


def network_admin_view(view: View) -> View:
    @wraps(view)
    def guarded(request: SignedInRequest, **kwargs: Any) -> HttpResponseBase:
        if not is_network_admin(request.user):
            raise PermissionDenied(_("This page is for the network admin."))
        return view(request, **kwargs)

    return guarded
