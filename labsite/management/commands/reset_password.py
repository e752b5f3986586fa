from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from labsite.accounts import links, people
from labsite.management.base import HomeCommand
from labsite.models import User


class Command(HomeCommand):
    help = "End a person's password, and print a one-time link at which they set a new one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the person's username")

    def run(self, options: dict[str, Any]) -> None:
        name = User.normalize_username(options["name"])
        user = User.objects.filter(username=name, is_active=True).first()
        if user is None:
            raise CommandError(f"There is no active account named {name}.")
        site = people.real_sites(user).first()
        self.show_password_link(name, links.issue_for_password(user, site=site, actor=None))
