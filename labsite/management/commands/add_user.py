from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from labsite.accounts import links, people, tokens
from labsite.management.base import HomeCommand
from labsite.models import Role, Site, User


class Command(HomeCommand):
    help = "Give a person a role at a site. The account is created if it is new."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the username to sign in with")
        parser.add_argument("--site", required=True, metavar="CODE")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--full-name", default="", help="as printed on signed results")
        parser.add_argument(
            "--returning", action="store_true", help="reopen a removed person's own account"
        )
        parser.add_argument("--token", action="store_true", help="print an API token last")

    def run(self, options: dict[str, Any]) -> None:
        site = Site.objects.filter(code__iexact=options["site"].strip()).first()
        if site is None:
            raise CommandError(
                f"There is no site {options['site']}. Create it with `smearlab add-site`."
            )
        name, role = User.normalize_username(options["name"]), Role(options["role"])
        with transaction.atomic():
            if membership := site.memberships.filter(user__username=name).first():
                people.change_role(membership, role, actor=None)
            elif closed := User.objects.filter(username=name, is_active=False).first():
                if not options["returning"]:
                    raise CommandError(
                        f"The username {name} belongs to {closed}, who was removed. Choose "
                        "another or, if this is the same person, add --returning."
                    )
                membership = people.bring_back(site, closed, role, actor=None)
            else:
                membership = people.add(
                    site, name, role, full_name=options["full_name"], actor=None
                )
        user = membership.user
        self.stdout.write(f"{name} is now {role} at {site.code}.")
        if not user.has_usable_password():
            self.show_password_link(name, links.issue_for_password(user, site=site, actor=None))
        if options["token"]:
            secret = tokens.issue(user, site, "command line")
            self.stdout.write(f"API token, shown only now:\n{secret}")
