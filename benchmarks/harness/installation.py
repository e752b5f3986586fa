"""Runs the real product: `smearlab up` and its commands, in processes of their own."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from benchmarks.harness import servers

MANAGE = Path(__file__).parents[2] / "manage.py"
PASSWORD = "giemsa stains purple"
# Chromium takes this made-up name for 127.0.0.1, yet trusts it no more than a LAN address.
PLAIN_HOST = "lab.test"


def wait_for(condition, what, seconds=180, every=0.1):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(every)
    return value


class Installation:
    """One home and the `up` that may be running on it.

    Where the tests are run on servers, it has a PostgreSQL and a Redis database of its own.
    """

    password = PASSWORD

    def __init__(self, folder, *, embedded=False):
        folder.mkdir(exist_ok=True)
        self.home = folder / "home"
        self.log = folder / "up.log"
        self.process = None
        self.command = [sys.executable, MANAGE]
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SMEARLAB_", "DJANGO_", "PYTEST_", "DATABASE_URL", "REDIS_URL"))
        }
        self.environment |= {
            "SMEARLAB_HOME": str(self.home),
            "SMEARLAB_HOSTS": PLAIN_HOST,
            "SMEARLAB_THREADS": "1",
            "SMEARLAB_EXPLAIN_AHEAD": "0",  # Or the first suspect would have torch loaded.
        }
        if servers.ON_SERVERS and not embedded:
            self.environment |= {
                "DATABASE_URL": servers.new_postgres_database(os.environ["TEST_POSTGRES_URL"]),
                "REDIS_URL": servers.new_redis_database(os.environ["TEST_REDIS_URL"]),
            }
        self.port = servers.free_port()
        self.url = f"http://localhost:{self.port}"

    def copy_database(self, other):
        """Start from another installation's database, which spares this one the migrations."""
        if url := other.environment.get("DATABASE_URL"):
            copy = servers.new_postgres_database(
                os.environ["TEST_POSTGRES_URL"], template=url.rpartition("/")[2]
            )
            self.environment["DATABASE_URL"] = copy
        else:
            shutil.copytree(other.home, self.home)

    def run(self, *arguments, check=True, stdin=""):
        done = subprocess.run(
            [*self.command, *arguments],
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def add_user(self, name, site, role):
        """Create a person whose password is `self.password`, and return their API token."""
        printed = self.run("add-user", name, "--site", site, "--role", role, "--token").stdout
        link = self.url + re.search(r"/password/\S+", printed).group()
        self.submit(requests.Session(), link, new_password1=PASSWORD, new_password2=PASSWORD)
        return printed.splitlines()[-1]

    def submit(self, session, url, **fields):
        """Open a page and post its form, as a browser would."""
        session.get(url).raise_for_status()
        fields["csrfmiddlewaretoken"] = session.cookies["smearlab_csrf"]
        origin = re.match(r"https?://[^/]+", url).group()
        return session.post(url, data=fields, headers={"Origin": origin}, allow_redirects=False)

    def sign_in(self, page, name):
        page.goto(f"{self.url}/sign-in/")
        page.locator("[name=username]").fill(name)
        page.locator("[name=password]").fill(PASSWORD)
        page.locator("main form button").click()
        page.wait_for_url(lambda url: "/sign-in/" not in url)

    def start(self, *arguments):
        """Run `up`, and return once the worker has taken its first job."""
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, "up", "--port", str(self.port), *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_for(self._is_ready, "smearlab up")

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(requests.ConnectionError, requests.Timeout):
            return requests.get(f"{self.url}/healthz", timeout=60).json()["worker"]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def processes(self):
        """With those that lost their parent, as when a test has killed the worker's child."""
        return [
            each
            for each in psutil.process_iter(["environ"])
            if (each.info["environ"] or {}).get("SMEARLAB_HOME") == str(self.home)
        ]

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(30)
            self.process = None
