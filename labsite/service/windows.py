"""The service on Windows: a scheduled task, which starts before anybody signs in."""

import getpass
import os
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

import psutil
from django.core.management import CommandError

from labsite.service import LOG, tools

NAME = "Smearlab"
FIREWALL = ("netsh", "advfirewall", "firewall")
AS_ADMINISTRATOR = "If access is denied, right-click and choose “Run as administrator”."


def task(command: list[str], user: str) -> str:
    """By default a task has low priority, ends after three days, and stops on a battery."""
    program, *arguments = command
    return f"""\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <BootTrigger><Repetition><Interval>PT5M</Interval></Repetition></BootTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author">
      <UserId>{escape(user)}</UserId>
      <LogonType>S4U</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>4</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>{escape(f'"{program}"')}</Command>
      <Arguments>{escape(subprocess.list2cmdline(arguments))}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def is_installed() -> bool:
    return tools.run("schtasks", "/Query", "/TN", NAME, check=False).returncode == 0


def install(command: list[str], home: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task.xml")
        path.write_text(task(command, f"{os.environ['USERDOMAIN']}\\{getpass.getuser()}"), "utf-16")
        _as_administrator("schtasks", "/Create", "/TN", NAME, "/XML", str(path), "/F")
    _as_administrator("schtasks", "/Run", "/TN", NAME)


def remove() -> None:
    tools.run("schtasks", "/End", "/TN", NAME, check=False)
    _as_administrator("schtasks", "/Delete", "/TN", NAME, "/F")
    tools.run(*FIREWALL, "delete", "rule", f"name={NAME}", check=False)


def open_firewall(ports: list[int]) -> str:
    # Closing Windows' own question about Python leaves a rule that blocks it, and blocking wins.
    program = f"program={psutil.Process().exe()}"
    tools.run(*FIREWALL, "delete", "rule", "name=all", "dir=in", program, check=False)
    rule = [f"name={NAME}", "dir=in", "action=allow", "protocol=TCP", "remoteip=localsubnet"]
    _as_administrator(*FIREWALL, "add", "rule", *rule, f"localport={','.join(map(str, ports))}")
    return "Windows' firewall now lets the local network in."


def last_output(home: Path) -> str:
    lines = (home / LOG).read_text("utf-8", "replace").splitlines() if (home / LOG).exists() else []
    return "\n".join(lines[-15:])


def _as_administrator(*command: str) -> None:
    try:
        tools.run(*command)
    except CommandError as error:
        raise CommandError(f"{error} {AS_ADMINISTRATOR}") from None
