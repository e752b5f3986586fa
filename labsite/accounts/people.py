"""Adding people to a site, changing their role and removing them.

`actor` is the admin who acts, or None for someone at the server's command line.
"""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from labsite import access, audit, signals
from labsite.accounts import tokens
from labsite.models import AuditEntry, Membership, Role, Site, User


def real_sites(user: User) -> QuerySet[Site]:
    return Site.objects.filter(memberships__user=user, is_demo=False)


def may_take_over(actor: User | None, user: User) -> bool:
    """Whether `actor` may issue a password link, which would let them sign in as `user`.

    That must open no door to them which is not open already.
    """
    if actor is None or (actor.is_active and access.is_network_admin(actor)):
        return True
    theirs = set(real_sites(user))
    return not user.is_superuser and bool(theirs) and theirs <= _administered(actor)


@transaction.atomic
def add(
    site: Site, username: str, role: Role, *, full_name: str = "", actor: User | None
) -> Membership:
    """Give a person a role at a site. A new account has no password until its link is used.

    A closed account is never reopened here, or a newcomer would sign under its owner's name.
    """
    username = User.normalize_username(username)
    user = User.objects.select_for_update().filter(username=username).first()
    if user is None:
        user = User(username=username)
        user.set_unusable_password()
    elif Membership.objects.filter(user=user, site=site).exists():
        raise ValidationError(_("“%(name)s” already works at this site.") % {"name": username})
    elif not user.is_active:
        raise ValidationError(
            _(
                "The username “%(name)s” belongs to a person who was removed. Choose another or, "
                "if this is the same person, bring them back from the list of people."
            )
            % {"name": username}
        )
    elif not may_take_over(actor, user):
        # A stranger's account may be a namesake's, or one whose password another admin chose.
        raise ValidationError(
            _(
                "The username “%(name)s” is taken. Choose another or, if this is the same person, "
                "ask the network admin to add them."
            )
            % {"name": username}
        )
    elif actor and user.full_name and full_name and user.full_name != full_name:
        raise ValidationError(
            _(
                "The username “%(name)s” belongs to %(person)s. Choose another or, if this is the "
                "same person, give that full name."
            )
            % {"name": username, "person": user}
        )
    user.full_name = user.full_name or full_name
    user.full_clean()
    user.save()
    return _join(site, user, role, actor)


def former_members(site: Site) -> dict[User, Role]:
    """The closed accounts that were removed from this site, each with its last role there."""
    closed = {str(user.pk): user for user in User.objects.filter(is_active=False)}
    removals = AuditEntry.objects.filter(
        target_type=User._meta.label_lower, target_id__in=closed, action="person.removed", site=site
    )
    return {closed[each.target_id]: Role(each.before["role"]) for each in removals.order_by("id")}


@transaction.atomic
def bring_back(site: Site, user: User, role: Role, *, actor: User | None) -> Membership:
    """Reopen a closed account for the same person. It has no password until a link is used."""
    if not User.objects.filter(pk=user.pk, is_active=False).update(is_active=True):
        raise ValidationError(_("This person’s account is not closed."))
    user.is_active = True
    return _join(site, user, role, actor)


@transaction.atomic
def change_role(membership: Membership, role: Role, *, actor: User | None) -> None:
    membership = _locked(membership)
    if membership.role == role:
        return
    _keep_an_admin(membership)
    person = {"person": membership.user.username}
    audit.record(
        "person.role_changed",
        membership.user,
        site=membership.site,
        actor=actor,
        before={**person, "role": membership.role},
        after={**person, "role": role},
    )
    membership.role = role
    membership.save()
    if role == Role.CLINICIAN:
        signals.person_removed.send(None, user=membership.user, site=membership.site)


@transaction.atomic
def set_takes_referrals(membership: Membership, takes: bool, *, actor: User | None) -> None:
    unlike = Membership.objects.filter(pk=membership.pk, takes_referrals=not takes)
    if unlike.update(takes_referrals=takes):
        user, site = membership.user, membership.site
        after = {"person": user.username, "takes_referrals": takes}
        audit.record("person.referrals_changed", user, site=site, actor=actor, after=after)


@transaction.atomic
def remove(membership: Membership, *, actor: User | None) -> None:
    """End a person's access, sign-ins and tokens. The account stays: results bear its name."""
    membership = _locked(membership)
    _keep_an_admin(membership)
    user, site = membership.user, membership.site
    before = {"person": user.username, "role": membership.role}
    audit.record("person.removed", user, site=site, actor=actor, before=before)
    membership.delete()
    signals.person_removed.send(None, user=user, site=site)
    for token in user.tokens.filter(site=site):
        tokens.revoke(token, actor=actor)
    User.objects.filter(pk=user.pk).update(sign_in_generation=F("sign_in_generation") + 1)
    if not user.is_superuser and not real_sites(user).exists():
        user.is_active = False
        user.set_unusable_password()
        user.save(update_fields=["is_active", "password"])
        user.links.all().delete()
        for token in user.tokens.filter(revoked_at=None):  # Those of a demo site.
            tokens.revoke(token, actor=actor)


def _administered(actor: User) -> set[Site]:
    return set(access.sites_for(actor, Role.ADMIN))


def _join(site: Site, user: User, role: Role, actor: User | None) -> Membership:
    after = {"person": user.username, "role": role}
    audit.record("person.added", user, site=site, actor=actor, after=after)
    return Membership.objects.create(user=user, site=site, role=role)


def _locked(membership: Membership) -> Membership:
    """Reread under the site's lock, so that two admins cannot each remove the other."""
    Site.objects.select_for_update(no_key=True).get(pk=membership.site_id)
    current = Membership.objects.filter(pk=membership.pk).first()
    if current is None:
        raise ValidationError(_("This person was already removed."))
    return current


def _keep_an_admin(membership: Membership) -> None:
    admins = Membership.objects.filter(site=membership.site, role=Role.ADMIN, user__is_active=True)
    if membership.role == Role.ADMIN and not admins.exclude(pk=membership.pk).exists():
        raise ValidationError(_("A site needs an admin. Make someone else admin first."))
