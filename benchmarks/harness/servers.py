"""Throwaway PostgreSQL, Redis and S3 servers, on the loopback address only.

`python -m benchmarks.harness.servers COMMAND...` starts one of each, and runs a command that
finds them through the TEST_ variables. Given these, pytest runs the tests that can use them.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg2
import redis

ON_SERVERS = "TEST_POSTGRES_URL" in os.environ
# Below the ports that the kernel hands to outgoing connections, which would take a chosen one.
PORTS = range(15000, 32000)


def free_port():
    while True:
        port = secrets.choice(PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def program(name):
    """Debian keeps PostgreSQL's programs off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian)]))
    if found is None:
        raise FileNotFoundError(f"{name} is not on PATH. .ci/install-tools installs it.")
    return found


def new_postgres_database(url, template="template1"):
    name = f"smearlab_{secrets.token_hex(6)}"
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def new_redis_database(url):
    with redis.Redis.from_url(url) as first:
        return urlsplit(url)._replace(path=f"/{first.incr('databases')}").geturl()


def new_bucket(url):
    """Smearlab's variables for it."""
    parts, name = urlsplit(url), f"smearlab-{secrets.token_hex(6)}"
    _s3_client(url).create_bucket(Bucket=name)
    return {
        "SMEARLAB_S3_URL": f"http://{parts.hostname}:{parts.port}/{name}",
        "SMEARLAB_S3_ACCESS_KEY": parts.username,
        "SMEARLAB_S3_SECRET_KEY": parts.password,
    }


def _s3_client(url):
    import boto3
    from botocore.config import Config

    parts = urlsplit(url)
    return boto3.Session(parts.username, parts.password, region_name="us-east-1").client(
        "s3",
        endpoint_url=f"http://{parts.hostname}:{parts.port}",
        config=Config(defaults_mode="legacy", proxies={}, retries={"total_max_attempts": 1}),
    )


class Server:
    """Runs within `with`. After `kill`, `start` brings it back on the same port and data."""

    account = {}

    def __init__(self):
        self.port, self.process = free_port(), None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="smearlab-server-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdout=output, stderr=output, **self.account
            )
        deadline = time.monotonic() + 120
        while True:
            with suppress(Exception):
                return self.greet()
            if not self.is_running() or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
            time.sleep(0.1)

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def kill(self):
        if self.is_running():
            parent = psutil.Process(self.process.pid)
            parent.suspend()  # Or it would replace the children.
            family = [*parent.children(recursive=True), parent]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            self.process.wait()
            # PostgreSQL will not start again while one of them still holds its shared memory.
            while any(map(_is_running, family)):
                time.sleep(0.02)


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Postgres(Server):
    # It refuses to run as root.
    account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}

    def __init__(self, *, fsync=True, folder=None):
        """The data goes under `folder`, if one is given."""
        super().__init__()
        self.data = Path(folder or "", "data")
        self.password, self.fsync = secrets.token_hex(16), fsync
        self.url = f"postgres://smearlab:{self.password}@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        (self.folder / self.data).mkdir(parents=True)
        if self.account:
            for path in (self.folder, self.folder / self.data):
                shutil.chown(path, self.account["user"])
        (self.folder / "password").write_text(self.password)
        options = "--username=smearlab --pwfile=password --auth=password --no-sync"
        subprocess.run(
            [program("initdb"), *options.split(), "--encoding=UTF8", "--locale=C.UTF-8", self.data],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **self.account,
        )

    def command(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",  # In its folder, so a kill leaves none behind.
            "fsync": self.fsync,
        }
        return [program("postgres"), "-D", self.data, *(f"--{k}={v}" for k, v in settings.items())]

    def greet(self):
        psycopg2.connect(self.url).close()


class Redis(Server):
    """Saves nothing, so it comes back empty."""

    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        options = f"--port {self.port} --bind 127.0.0.1 --databases 1024"
        return [program("redis-server"), *options.split(), "--save", ""]

    def greet(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()


class Seaweed(Server):
    def __init__(self):
        super().__init__()
        self.keys = {"accessKey": secrets.token_hex(8), "secretKey": secrets.token_hex(16)}
        self.url = "http://{accessKey}:{secretKey}@127.0.0.1:{0}".format(self.port, **self.keys)
        inner = ("master.port", "volume.port", "filer.port")
        self.ports = {name: free_port() for name in (*inner, *(f"{n}.grpc" for n in inner))}
        self.ports |= {"s3.port": self.port, "s3.port.grpc": free_port(), "s3.port.iceberg": 0}

    def prepare(self):
        identity = {"name": "smearlab", "credentials": [self.keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        options = (
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.config=s3.json "
            "-master.telemetry=false -master.electionTimeout=200ms -master.volumeSizeLimitMB=256 "
            "-volume.max=1000 -volume.minFreeSpace=0 "
            "-filer.localSocket=filer.socket -s3.localSocket=s3.socket"
        )
        return [program("weed"), *options.split(), *(f"-{k}={v}" for k, v in self.ports.items())]

    def greet(self):
        _s3_client(self.url).list_buckets()

    def new_bucket(self):
        return new_bucket(self.url)


def main(command):
    with Postgres(fsync=False) as postgres, Redis() as broker, Seaweed() as s3:
        urls = {"TEST_POSTGRES_URL": postgres.url, "TEST_REDIS_URL": broker.url}
        return subprocess.call(command, env={**os.environ, **urls, "TEST_S3_URL": s3.url})


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the servers then too.
    sys.exit(main(sys.argv[1:]))
