"""Podman with a store of its own, and the Compose stack on it, through Docker's own client."""

import os
import secrets
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import requests.utils

from benchmarks.harness.installation import MANAGE, Installation, wait_for

ROOT = MANAGE.parent
STAND_INS = ("python", "caddy", "postgres", "redis")
# Podman's own limits may be above this machine's, and crun refuses some layouts of cgroups.
SETTINGS = """
[containers]
default_ulimits = ["nofile=8192:8192", "nproc=8192:8192"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{folder}/tmp"
[network]
network_backend = "netavark"
network_config_dir = "{folder}/networks"
"""
STORE = '[storage]\ndriver = "overlay"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'
# Podman lacks Docker's `local` log driver. Nothing is published beyond this machine.
OVERRIDE = """
x-logs: &logs {{logging: {{driver: json-file}}}}
services:
  proxy: {{<<: *logs, ports: !override ["127.0.0.1:{port}:{port}"]}}
"""


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Engine(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        for name, text in {"containers.conf": SETTINGS, "storage.conf": STORE}.items():
            (folder / name).write_text(text.format(folder=folder))
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "DOCKER_HOST": f"unix://{folder}/socket",
        }

    def __call__(self, *arguments):
        return output_of(["podman", *arguments], env=self.environment)

    def start(self):
        serve = ["podman", "system", "service", "--time=0", self.environment["DOCKER_HOST"]]
        log = self.enter_context((self.folder / "service.log").open("w"))
        service = self.enter_context(subprocess.Popen(serve, env=self.environment, stderr=log))
        self.callback(service.terminate)
        self.callback(self, "rmi", "--all", "--force")
        self.callback(self, "network", "prune", "--force")
        self.callback(self, "rm", "--all", "--force", "--time=0")
        wait_for((self.folder / "socket").exists, "Podman")
        done = threading.Event()
        checking = threading.Thread(target=self._check_health, args=[done])
        checking.start()
        self.callback(checking.join)
        self.callback(done.set)

    def _check_health(self, done):
        """Podman leaves the timing of health checks to systemd, which need not be running."""
        while not done.wait(4):
            waiting = ["podman", "ps", "--quiet", "--filter=health=starting"]
            options = {"env": self.environment, "capture_output": True, "text": True}
            for container in subprocess.run(waiting, **options).stdout.split():
                subprocess.run(["podman", "healthcheck", "run", container], **options)

    def build(self):
        self(
            "import",
            "--change=ENV=PATH=/usr/local/bin:/usr/bin:/usr/sbin",
            ROOT / "build/debian.tar",
            "debian",
        )
        context = shutil.copytree(Path(__file__).with_name("images"), self.folder / "images")
        trusted = os.environ.get("SSL_CERT_FILE") or requests.utils.DEFAULT_CA_BUNDLE_PATH
        shutil.copy(trusted, context / "certificates.pem")
        build = ["build", "--quiet", "--network=host", "--pull-never", "--format=docker"]
        for name in STAND_INS:
            self(
                *build,
                f"--build-arg=INDEX={_pip_index()}",
                f"--target={name}",
                f"--tag={name}",
                context,
            )
        files = [f"--file={ROOT}/docker/Dockerfile"]
        files.append(f"--ignorefile={ROOT}/docker/Dockerfile.dockerignore")
        arguments = ["--build-arg=PYTHON_IMAGE=localhost/python", "--build-arg=TORCH=none"]
        self(*build, *files, *arguments, "--layers=false", "--tag=smearlab", ROOT)


def _pip_index():
    """The index that pip is set to here. Empty for its default."""
    asked = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    in_file = subprocess.run(asked, capture_output=True, text=True).stdout.strip()
    return os.environ.get("PIP_INDEX_URL", in_file)


class Stack(Installation):
    """Its `run` runs a command in the web server's container."""

    def __init__(self, engine, folder):
        super().__init__(folder, embedded=True)
        self.engine, self.environment = engine, engine.environment
        ignore = shutil.ignore_patterns(".env", "certs")
        docker = shutil.copytree(ROOT / "docker", folder / "docker", ignore=ignore)
        (docker / "certs").mkdir()
        self.url = f"https://localhost:{self.port}"
        names = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "SMEARLAB_SECRET_KEY")
        variables = {name: secrets.token_hex(32) for name in names}
        variables |= {f"{name.upper()}_IMAGE": f"localhost/{name}" for name in STAND_INS}
        variables |= {"SMEARLAB_DOMAIN": f"localhost:{self.port}", "ANALYSIS_WORKERS": 1}
        (docker / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
        self.client = ["docker-compose", f"--file={docker}/compose.yaml"]
        others = set(self.compose("config", "--services").split()) - {"proxy"}
        (docker / "here.yaml").write_text(
            OVERRIDE.format(port=self.port) + "".join(f"  {name}: *logs\n" for name in others)
        )
        self.client.append(f"--file={docker}/here.yaml")
        self.command = [*self.client, "exec", "--no-TTY", "web", "smearlab"]

    def compose(self, *arguments):
        return output_of([*self.client, *arguments], env=self.environment, input="")

    def start(self):
        self.compose("up", "--detach", "--wait", "--wait-timeout=600", "--no-build")

    def running(self):
        return set(self.compose("ps", "--services", "--status=running").split())
