"""Starts services, restarts any that dies, and leaves none behind."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from labsite.processes.groups import Group

logger = logging.getLogger(__name__)

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
STOP_GRACE_SECONDS = 8
LONGEST_PAUSE_SECONDS = 30
PACKAGES = Path(__file__).resolve().parents[2]


@dataclass
class Service:
    """A Python module, run in a process group of its own."""

    name: str
    module_and_arguments: list[str]
    descriptors: list[int] = field(default_factory=list)
    group: Group | None = None
    start_at: float = 0
    pause: float = 0

    def start(self, environment: dict[str, str]) -> None:
        self.start_at = time.monotonic()
        self.group = Group(self.module_and_arguments, environment, self.descriptors)

    def kill(self) -> None:
        """End the service and whatever it started. A supervisor that is watching starts it anew."""
        if self.group:
            self.group.kill()
            self.group = None

    def plan_restart(self) -> None:
        """Set the next start: at once after a good run, and with backoff while it keeps dying."""
        now = time.monotonic()
        if now - self.start_at > LONGEST_PAUSE_SECONDS:
            self.pause = 0
        self.start_at = now + self.pause
        self.pause = min(max(1, self.pause * 2), LONGEST_PAUSE_SECONDS)


class Supervisor:
    def __init__(self, services: list[Service], environment: dict[str, str]) -> None:
        self.services = services
        self.environment = {**environment, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
        if (PACKAGES / "manage.py").exists():  # A checkout, which need not be installed.
            paths = [str(PACKAGES), environment.get("PYTHONPATH")]
            self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.stopping = False

    def __enter__(self) -> Self:
        for number in (each for each in signal.Signals if each.name in STOP_SIGNALS):
            under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            if not under_nohup:
                signal.signal(number, self._ask_to_stop)
        for service in self.services:
            service.start(self.environment)
        return self

    def watch(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Keep every service running until a signal says to stop."""
        while not self.stopping:
            for service in self.services:
                if service.group and (status := service.group.process.poll()) is not None:
                    logger.error("The %s ended with status %s. Restarting.", service.name, status)
                    service.kill()
                    service.plan_restart()
                if not service.group and time.monotonic() >= service.start_at:
                    try:
                        service.start(self.environment)
                    except OSError as error:  # Whatever killed it may have left no memory.
                        logger.error("The %s cannot start yet: %s", service.name, error)
                        service.plan_restart()
            meanwhile()
            time.sleep(0.2)

    def __exit__(self, *error: object) -> None:
        running = [service.group.process for service in self.services if service.group]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + STOP_GRACE_SECONDS
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
        for service in self.services:
            service.kill()

    def _ask_to_stop(self, *signal_and_frame: object) -> None:
        self.stopping = True
