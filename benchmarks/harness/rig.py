"""A throwaway Smearlab on either set-up, which this process can also open through Django."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import django
import psutil
from django.core.management import call_command

from benchmarks.harness.installation import Installation
from benchmarks.harness.servers import Postgres, Redis

SET_UPS = ("embedded", "servers")
WEB, WORKER, SCHEDULER = "labsite.processes.web", "worker worker", "worker beat"


@dataclass
class Rig:
    installation: Installation
    postgres: Postgres | None
    redis: Redis | None
    logs: Iterator[Path]

    def start(self, **variables: str) -> None:
        self.installation.environment |= variables
        self.installation.log = next(self.logs)
        self.installation.start()

    def add_person(self, name: str, site_code: str, role: str = "microscopist") -> str:
        """Returns their API token. The site is made if it is new."""
        from labsite.accounts import tokens
        from labsite.models import Membership, Site, User

        site, _ = Site.objects.get_or_create(code=site_code, name=site_code, cross_check_share=0)
        user = User.objects.create_user(name)
        Membership.objects.create(user=user, site=site, role=role)
        return tokens.issue(user, site, name)

    def service(self, command: str) -> psutil.Process | None:
        """One of `up`'s own children, if it is running just now."""
        for child in psutil.Process(self.installation.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if command in " ".join(child.cmdline()):
                    return child
        return None

    @contextmanager
    def worker_paused(self) -> Iterator[None]:
        """For a caller that stores analyses itself."""
        children = self.worker_children()
        for child in children:
            child.suspend()
        try:
            yield
        finally:
            for child in children:
                child.resume()

    def worker_children(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            if worker := self.service(WORKER):
                return worker.children()
        return []


@contextmanager
def rigged(set_up: str, disk: Path, logs: Path) -> Iterator[Rig]:
    """Migrated but not started, with all its data on `disk`. Once only in a process."""
    with ExitStack() as stack:
        installation = Installation(disk, embedded=True)
        (disk / "tmp").mkdir()
        installation.environment |= {"TMPDIR": str(disk / "tmp"), "SMEARLAB_EXPLAIN_AHEAD": "0"}
        postgres = redis = None
        if set_up == "servers":
            disk.chmod(0o711)  # Under root, PostgreSQL runs as another user.
            postgres = stack.enter_context(Postgres(folder=disk))
            redis = stack.enter_context(Redis())
            installation.environment |= {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        stack.callback(installation.stop)

        # Nothing of the caller's own Smearlab may be left in the environment.
        os.environ.clear()
        os.environ.update(installation.environment, DJANGO_SETTINGS_MODULE="labsite.settings")
        django.setup()
        call_command("migrate", verbosity=0)
        yield Rig(installation, postgres, redis, (logs / f"up-{n}.log" for n in itertools.count()))
