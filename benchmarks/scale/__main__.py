"""How quickly pages and API lists answer in a network of 100 sites, and at a tenth of its size.

    python -m benchmarks.scale
    python -m benchmarks.scale --sqlite --slides 200000 --sites 1 [--folder FOLDER]

It starts a PostgreSQL of its own and generates a database of each size. Each gets a real web
server, and the two take turns to answer.
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg2
from psycopg2.errors import DuplicateDatabase

from benchmarks.harness.cpu import cpu_ms
from benchmarks.harness.installation import Installation
from benchmarks.harness.servers import Postgres
from benchmarks.scale import sqlite, visits
from benchmarks.tables import print_heading, print_row

WARM_UP = 2


def network(
    postgres: Callable[[], str], slides: int, sites: int, folder: Path, *, on_sqlite: bool
) -> Installation:
    """With a database of that size, which is generated unless it is kept from an earlier run."""
    name = f"smearlab_scale_{slides}_{sites}"
    server = Installation(folder / name, embedded=True)
    file, copied = server.home / "smearlab.sqlite3", folder / name / "copied"
    if not (on_sqlite and copied.exists()):
        with closing(psycopg2.connect(postgres())) as admin, suppress(DuplicateDatabase):
            admin.autocommit = True
            admin.cursor().execute(f"CREATE DATABASE {name}")
        server.environment["DATABASE_URL"] = urlsplit(postgres())._replace(path=name).geturl()
        _in_shell(server, "rows", f"fill({slides}, {sites}, {server.password!r})")
        if not on_sqlite:
            return server
        generated = server.environment.pop("DATABASE_URL")
        shutil.rmtree(server.home, ignore_errors=True)
        server.run("migrate")
        sqlite.copy(generated, file)
        copied.touch()
    _in_shell(server, "rows", "bring_up_to_date()")
    return server


@contextmanager
def web_server(server: Installation) -> Iterator[psutil.Process]:
    """As `up` starts it, but with no worker, which would look for the waiting fields' photos."""
    with socket.create_server(("127.0.0.1", server.port)) as listener:
        command = [sys.executable, "-m", "labsite.processes.web", str(listener.fileno())]
        process = subprocess.Popen(command, env=server.environment, pass_fds=[listener.fileno()])
    try:
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


def milliseconds(visit: visits.Visit) -> float:
    started = time.perf_counter()
    response = visit()
    elapsed = time.perf_counter() - started
    if response.status_code != 200:
        raise SystemExit(f"{response.url} answered {response.status_code}.")
    return 1000 * elapsed


def compare(tenth: visits.Visit, full: visits.Visit, rounds: int) -> list[str]:
    pairs = [(milliseconds(tenth), milliseconds(full)) for _ in range(WARM_UP + rounds)]
    series = list(zip(*pairs[WARM_UP:], strict=True))
    medians = [statistics.median(each) for each in series]
    slowest = [statistics.quantiles(each, n=20, method="inclusive")[-1] for each in series]
    return [
        *(f"{median:.0f}, {slow:.0f}" for median, slow in zip(medians, slowest, strict=True)),
        f"{medians[1] / medians[0]:.1f}, {slowest[1] / slowest[0]:.1f}",
    ]


def processor_milliseconds(visit: visits.Visit, servers: list[psutil.Process], rounds: int) -> str:
    """The mean CPU time that the servers spend on a request, which other work hardly changes."""

    def spent() -> float:
        return cpu_ms(each for root in servers for each in (root, *root.children(True)))

    before = spent()
    for _ in range(rounds):
        visit()
    return f"{(spent() - before) / rounds:.0f}"


def postmaster(postgres: str) -> psutil.Process:
    with closing(psycopg2.connect(postgres)) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return psutil.Process(psutil.Process(cursor.fetchall()[0][0]).ppid())


def _in_shell(server: Installation, module: str, call: str) -> None:
    script = f"from benchmarks.scale import {module}; {module}.{call}"
    command = [*server.command, "shell", "--no-imports", "--command", script]
    subprocess.run(command, env=server.environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--slides", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument("--sites", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--sqlite", action="store_true", help="copy the rows into SQLite")
    parser.add_argument("--rounds", type=int, default=40, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", default=[""], help="how the requests' names start")
    parser.add_argument(
        "--postgres",
        metavar="URL",
        help="a superuser's address on a spare local server, which keeps the databases",
    )
    parser.add_argument("--folder", type=Path, help="where to keep the SQLite databases")
    options = parser.parse_args()
    with ExitStack() as stack:
        postgres = cache(lambda: options.postgres or stack.enter_context(Postgres()).url)
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        servers = [
            network(
                postgres,
                options.slides // n,
                options.sites,
                folder.resolve(),
                on_sqlite=options.sqlite,
            )
            for n in (10, 1)
        ]
        _, web = (stack.enter_context(web_server(server)) for server in servers)
        processes = [web] if options.sqlite else [web, postmaster(postgres())]
        tenth, full = (visits.prepare(server, options.sites) for server in servers)
        print_heading(["Request", "A tenth, ms", "Full size, ms", "Times as long", "CPU, ms"])
        for name in full:
            if name.startswith(tuple(options.only)):
                times = compare(tenth[name], full[name], options.rounds)
                cpu = processor_milliseconds(full[name], processes, options.rounds)
                print_row([name, *times, cpu])
        print(f"\nMedian, 95th percentile. {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        if not options.sqlite:
            _in_shell(servers[1], "storage", "report()")


if __name__ == "__main__":
    main()
