import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from labsite import __version__
from labsite.accounts import tokens
from labsite.models import Membership, Site, User


def smearlab(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def test_help_and_version_need_no_home(installation):
    listed = re.findall(r"^  ([a-z-]+) ", installation.run("--help").stdout, re.MULTILINE)
    assert listed[:3] == ["up", "add-site", "add-user"]
    assert "--role" in installation.run("help", "add-user").stdout
    assert installation.run("--version").stdout == f"smearlab {__version__}\n"
    assert not installation.home.exists()


def test_two_commands_at_once_on_a_fresh_home(installation):
    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(lambda code: installation.run("add-site", code), ["one", "two"]))
    assert [each.stdout for each in done] == ["Created site one.\n", "Created site two.\n"]


def test_the_web_process_imports_neither_torch_nor_ultralytics(installation):
    script = (
        "import sys, labsite.processes.web, labsite.urls;"
        "print(*{'torch', 'ultralytics', 'openvino', 'diagnosis.urls'} & set(sys.modules))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], env=installation.environment)
    assert loaded.split() == [b"diagnosis.urls"]


@pytest.mark.embedded
def test_an_upgrade_is_backed_up_and_a_downgrade_refused(migrated):
    migrated.run("add-site", "lab")
    assert not (migrated.home / "backups").exists()
    migrated.run("migrate", "sessions", "zero")
    assert "Upgrading the database" in migrated.run("add-site", "newer").stderr
    (backup,) = (migrated.home / "backups").iterdir()
    with closing(sqlite3.connect(backup)) as copy:
        assert copy.execute("SELECT code FROM labsite_site").fetchall() == [("lab",)]

    with closing(sqlite3.connect(migrated.home / "smearlab.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) "
            "VALUES ('labsite', '9999_future', '2099-01-01')"
        )
    refused = migrated.run("up", "--port", "0", check=False)
    assert refused.returncode == 1
    assert "written by a newer release" in refused.stderr


def test_a_home_that_is_a_file_is_a_clear_error(installation):
    installation.home.touch()
    refused = installation.run("add-site", "lab", check=False)
    assert refused.stderr.startswith("CommandError: Cannot open Smearlab's data")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["KISUMU"], "already exists"),
        (["a/b"], "only letters"),
        (["lab", "--time-zone", "Mars/Olympus"], "not a time zone"),
    ],
)
def test_add_site_names_what_is_wrong(site, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        smearlab("add_site", *arguments)
    assert Site.objects.count() == 1


def test_add_user_prints_a_link_and_then_the_token(site, client):
    printed = smearlab("add_user", "Ada", "--site", "Kisumu", "--role", "reviewer", "--token")
    token = tokens.check(printed.splitlines()[-1])
    assert (token.user.username, token.site) == ("ada", site)
    assert not token.user.has_usable_password()
    assert client.get(re.search(r"/password/\S+", printed).group()).status_code == 200


def test_add_user_again_changes_the_role_and_keeps_the_password(microscopist):
    printed = smearlab("add_user", "microscopist", "--site", "kisumu", "--role", "admin")
    assert "/password/" not in printed
    assert Membership.objects.get().role == "admin"


@pytest.mark.parametrize(
    ("name", "code", "cause"), [("ada", "nowhere", "no site nowhere"), ("a b", "kisumu", "valid")]
)
def test_add_user_names_what_is_wrong(site, name, code, cause):
    with pytest.raises(CommandError, match=cause):
        smearlab("add_user", name, "--site", code, "--role", "admin")
    assert not User.objects.exists()


def test_reset_password_serves_the_network_admin_too(network_admin, client):
    link = re.search(r"/password/\S+", smearlab("reset_password", "network")).group()
    assert client.get(link).status_code == 200
