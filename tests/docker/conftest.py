import json
import os
import secrets
import shutil
import subprocess

import pytest

from benchmarks.harness.installation import MANAGE


@pytest.fixture
def docker_folder(tmp_path):
    """A copy, without the .env that a real one may have."""
    ignore = shutil.ignore_patterns(".env", "certs")
    return shutil.copytree(MANAGE.parent / "docker", tmp_path / "docker", ignore=ignore)


@pytest.fixture
def dot_env():
    names = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "SMEARLAB_SECRET_KEY")
    return {"SMEARLAB_DOMAIN": "lab.example.org"} | {name: secrets.token_hex(32) for name in names}


@pytest.fixture
def compose(docker_folder):
    """The services, as Compose's own client makes them out with this .env."""

    def services(variables, *more_files):
        (docker_folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
        files = [f"--file={name}" for name in ("compose.yaml", *more_files)]
        done = subprocess.run(
            ["docker-compose", *files, "config", "--format=json"],
            cwd=docker_folder,
            env={"PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise ValueError(done.stderr)
        return json.loads(done.stdout.replace("$$", "$"))["services"]

    return services
