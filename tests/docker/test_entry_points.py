"""The compose file's commands, settings and health checks, as plain processes behind Caddy.

Each has a home of its own, so they share nothing but PostgreSQL, Redis and S3.
"""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import requests

from benchmarks.harness import servers
from benchmarks.harness.installation import MANAGE, PASSWORD, wait_for
from diagnosis.vision import images, synthetic
from labsite.oversize import too_large
from labsite.settings import SMEARLAB_MAX_BODY_BYTES as BODY_LIMIT

PHONE_PHOTOS = MANAGE.parents[1] / "shared" / "data" / "phone" / "unlabelled"
WORKERS = ("analysis", "explanation", "training", "beat")


class Stack(ExitStack):
    def __init__(self, services, folder, installation):
        super().__init__()
        self.services, self.folder, self.installation = services, folder, installation

    def environment(self, name):
        own = self.installation.environment
        return {
            **own,
            **self.services[name]["environment"],
            **{variable: own[variable] for variable in ("DATABASE_URL", "REDIS_URL")},
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{own['PATH']}",
            "SMEARLAB_HOME": str(self.folder / name),
            "SMEARLAB_ALIVE_FILE": str(self.folder / f"{name}.alive"),
            "SMEARLAB_BACKUP_DIR": str(self.folder / "backups"),
            "XDG_DATA_HOME": str(self.folder / name),
            "XDG_CONFIG_HOME": str(self.folder / name),
        }

    def start(self, name, command=None):
        with (self.folder / f"{name}.log").open("w") as log:
            command, environment = command or self.services[name]["command"], self.environment(name)
            self.enter_context(_group(command, env=environment, stdout=log, stderr=log))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def is_healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        command = [word.replace(":8000", f":{self.installation.port}") for word in command]
        options = {"env": self.environment(name), "capture_output": True}
        return subprocess.run(command, shell=kind == "CMD-SHELL", **options).returncode == 0


@contextmanager
def _group(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def on_loopback(docker_folder, web_port, option=""):
    caddyfile = docker_folder / "Caddyfile"
    options = f"admin off\n auto_https disable_redirects\n default_bind 127.0.0.1\n {option}"
    caddyfile.write_text(
        caddyfile.read_text()
        .replace("admin off", options)
        .replace("web:8000", f"127.0.0.1:{web_port}")
        .replace(":2080", f":{servers.free_port()}")
    )
    return caddyfile


@pytest.mark.needs("caddy")
def test_an_ip_address_serves_as_the_domain(docker_folder, tmp_path):
    """As in a container, the connection arrives at another address than the one in the URL."""
    port, domain = servers.free_port(), "127.0.0.2"
    caddyfile = on_loopback(docker_folder, servers.free_port(), f"https_port {port}")
    environment = {"SMEARLAB_DOMAIN": domain, "SMEARLAB_TLS": "internal"}
    environment |= dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))

    def shakes_hands():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as connection:
            root = tmp_path / "caddy/pki/authorities/local/root.crt"
            context = ssl.create_default_context(cafile=root)
            context.wrap_socket(connection, server_hostname=domain).close()
            return True
        return False

    with _group([servers.program("caddy"), "run", "--config", caddyfile], env=environment):
        wait_for(shakes_hands, "a certificate for the address", 20)


@pytest.fixture
def stack(bucket, compose, dot_env, docker_folder, installation, tmp_path):
    dot_env |= {**bucket, "SMEARLAB_DOMAIN": f"localhost:{servers.free_port()}"}
    dot_env["SMEARLAB_METRICS_TOKEN"] = "a token for the scraper, and nobody else"
    caddyfile = on_loopback(docker_folder, installation.port)
    with Stack(compose(dot_env), tmp_path, installation) as stack:
        web = [word for word in stack.services["web"]["command"] if word != "--all-interfaces"]
        stack.start("proxy", [servers.program("caddy"), "run", "--config", caddyfile])
        stack.start("web", [*web, "--port", str(installation.port)])
        wait_for(lambda: "/setup/" in stack.log("web"), "the web server")
        yield stack


def photo():
    with suppress(FileNotFoundError):
        return min(PHONE_PHOTOS.iterdir()).read_bytes()
    return images.encode(synthetic.draw_field(1, red_cells=150, infected=3).pixels)


@pytest.mark.needs("caddy", "curl", "docker-compose")
def test_from_the_first_link_to_an_analysis_over_tls(stack):
    settings = stack.environment("web")
    url, link = settings["SMEARLAB_URL"], re.search(r"https\S+/setup/\S+", stack.log("web")).group()
    session = requests.Session()
    session.trust_env = False
    session.verify = str(stack.folder / "proxy/caddy/pki/authorities/local/root.crt")

    hsts = session.get(link).headers["Strict-Transport-Security"]
    assert hsts == "max-age=31536000; includeSubDomains"
    session.headers["Origin"] = url
    form = {"full_name": "Ada", "username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    form |= {"name": "Lab", "code": "lab", "time_zone": "UTC"}
    session.post(link, form | {"csrfmiddlewaretoken": session.cookies["smearlab_csrf"]})
    assert [cookie.secure for cookie in session.cookies] == [True, True]
    session.headers["X-CSRFToken"] = session.cookies["smearlab_csrf"]

    fields, codes = f"{url}/api/v1/fields/", {"site": "lab", "patient": "P1", "slide": "S1"}
    address = f"{fields}{session.post(fields, codes, files={'image': photo()}).json()['id']}/"
    assert [name for name in ("web", *WORKERS) if stack.is_healthy(name)] == ["web"]
    assert "No analysis worker" in session.get(url).text
    for name in WORKERS:
        stack.start(name)
    wait_for(lambda: all(map(stack.is_healthy, WORKERS)), "the workers")
    wait_for(lambda: session.get(address).json()["status"] in ("done", "failed"), "the analysis")
    field = session.get(address).json()
    assert field["analysis"]["red_cells"] > 100
    assert (
        images.decode(session.get(field["image_url"]).content).width == field["analysis"]["width"]
    )
    assert session.get(f"{address}preview/").headers["Content-Type"] == "image/jpeg"
    assert list(stack.folder.glob("*/media/**/*.jpg")) == []

    def explained():
        (found,) = session.get(f"{address}explanations/?cell=0").json()["explanations"]
        assert found["status"] != "failed"
        return found["status"] == "done"

    session.post(f"{address}explanations/", json={"cell": 0, "methods": ["grad_cam"]})
    wait_for(explained, "the explanation")

    # Unlike requests, curl reads an answer that comes before it has sent everything.
    # Over HTTP/2, curl 7.88 gets the status but now and then drops the body.
    curl = ["curl", "--silent", "--http1.1", "--noproxy", "*", "--cacert", session.verify]
    curl += ["--data-binary", "@-"]
    refused = subprocess.run([*curl, fields], input=bytes(BODY_LIMIT + 1), capture_output=True)
    assert json.loads(refused.stdout) == too_large()
    assert session.post(fields, bytes(BODY_LIMIT)).json() != too_large()

    def all_is_well():
        token = {"Authorization": f"Bearer {settings['SMEARLAB_METRICS_TOKEN']}"}
        metrics = session.get(f"{url}/metrics", headers=token).text
        return re.findall(r"_up{.*} (\S+)", metrics) == ["1.0"] * 5

    wait_for(all_is_well, "the storage, the broker and three workers to be seen")
    wait_for(lambda: ">Saved<" in session.get(f"{url}/network/backups/").text, "a backup")
    assert "No analysis worker" not in session.get(url).text
    assert [name for name in ("web", *WORKERS) if "Traceback" in stack.log(name)] == []
