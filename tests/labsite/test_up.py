"""`smearlab up`, for real."""

import json
import re
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from benchmarks.harness.installation import wait_for


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def services(installation):
    children = alive(psutil.Process(installation.process.pid).children())
    return {" ".join(child.cmdline()[4:]): child for child in children}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.embedded
def test_no_process_outlives_up(migrated, number):
    migrated.start()
    started = migrated.descendants()
    assert len(started) == 4  # Web server, worker with one child, scheduler.
    migrated.process.send_signal(number)
    status = migrated.process.wait(30)
    wait_for(lambda: not alive(started), "the services to end", seconds=10)
    assert status == (-number if number == signal.SIGKILL else 0)
    assert not re.search("WARNING|ERROR|Traceback", migrated.log.read_text())


def test_services_that_die_are_restarted(migrated):
    left_over = migrated.home / "queue" / "analysis" / "1.draft"
    left_over.parent.mkdir(parents=True)
    left_over.touch()
    migrated.start()
    assert not left_over.exists()
    before, everything = services(migrated), migrated.descendants()
    for process in before.values():
        process.kill()
    wait_for(lambda: not alive(everything), "the worker's child to end")
    assert requests.get(f"{migrated.url}/healthz", timeout=60).status_code == 200
    wait_for(lambda: services(migrated).keys() == before.keys(), "all three services")


def test_the_setup_link_makes_one_admin_even_in_a_race(migrated):
    migrated.start()
    link = re.search(r"http\S+/setup/\S+", migrated.log.read_text()).group()

    def set_up(name):
        form = {"full_name": name, "username": name, "name": name, "code": name, "time_zone": "UTC"}
        form["password1"] = form["password2"] = migrated.password
        return sessions[name].post(
            link,
            data=form,
            headers={"X-CSRFToken": sessions[name].cookies["smearlab_csrf"]},
            allow_redirects=False,
        )

    sessions = {name: requests.Session() for name in ("ada", "ben", "cleo")}
    for session in sessions.values():
        assert session.get(link).status_code == 200
    with ThreadPoolExecutor(3) as pool:
        assert sorted(reply.status_code for reply in pool.map(set_up, sessions)) == [302, 404, 404]

    migrated.stop()
    migrated.start()
    assert "/setup/" not in migrated.log.read_text()


@pytest.mark.embedded
def test_behind_an_https_proxy(migrated):
    migrated.environment["SMEARLAB_URL"] = "https://lab.example.org"
    migrated.run("check", "--deploy", "--fail-level", "WARNING")
    migrated.start()
    url, host = f"{migrated.url}/sign-in/", {"Host": "lab.example.org"}
    plain = requests.get(url, headers=host, allow_redirects=False)
    assert plain.headers["Location"] == "https://lab.example.org/sign-in/"
    proxied = requests.get(
        url, headers={**host, "X-Forwarded-Proto": "https"}, allow_redirects=False
    )
    assert proxied.status_code == 200
    assert "Secure" in proxied.headers["Set-Cookie"]


@pytest.mark.embedded
def test_a_second_up_on_one_home_is_refused(server):
    refused = server.run("up", "--port", "0", check=False)
    assert refused.returncode == 1
    assert f"already running on {server.home}, at {server.url}" in refused.stderr


@pytest.mark.embedded
def test_a_busy_port_is_named(server, installation):
    refused = installation.run("up", "--port", str(server.port), check=False)
    assert refused.returncode == 1
    assert f"Port {server.port} is in use" in refused.stderr


@pytest.mark.embedded
def test_the_home_and_its_secret_are_private(server):
    server.run("add-site", "private")
    server.add_user("private-admin", "private", "admin")
    assert stat.S_IMODE(server.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((server.home / "secret-key").stat().st_mode) == 0o600


@pytest.mark.embedded
def test_static_files_are_served_with_no_build_step(server):
    reply = requests.get(f"{server.url}/static/labsite/base.css")
    assert reply.headers["Content-Type"].startswith("text/css")


@pytest.mark.embedded
def test_an_unknown_host_name_is_refused(server):
    reply = requests.get(f"{server.url}/sign-in/", headers={"Host": "elsewhere.example"})
    assert reply.status_code == 400


@pytest.mark.parametrize("extra_header", ["", "Expect: 100-continue\r\n"])
@pytest.mark.embedded
def test_an_oversized_body_is_refused_before_it_is_sent(server, extra_header):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(
            "POST /api/v1/fields/ HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Length: {10**9}\r\n{extra_header}\r\n".encode()
        )
        head, body = connection.makefile("rb").read().split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 413")
    assert "80 MB" in json.loads(body)["detail"]


@pytest.mark.embedded
def test_a_client_that_sends_the_oversized_body_anyway_still_learns_why(server):
    reply = requests.post(f"{server.url}/api/v1/fields/", data=bytes(90 * 2**20))
    assert (reply.status_code, reply.json()["code"]) == (413, "too_many_bytes")
