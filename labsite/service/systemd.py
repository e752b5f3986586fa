"""The service on Linux. It runs as the user who installs it, and only these steps use sudo."""

import os
from pathlib import Path

from labsite.service import tools

UNIT = Path("/etc/systemd/system/smearlab.service")


def unit(command: list[str], home: Path) -> str:
    return f"""\
[Unit]
Description=Smearlab
After=network.target postgresql.service
RequiresMountsFor={_quoted(str(home))}
StartLimitIntervalSec=0

[Service]
User={os.geteuid()}
ExecStart={" ".join(_quoted(word) for word in command).replace("$", "$$")}
Restart=always
RestartSec=10
KillMode=mixed

[Install]
WantedBy=multi-user.target
"""


def is_installed() -> bool:
    return UNIT.exists()


def install(command: list[str], home: Path) -> None:
    tools.run("systemctl", "show", "--property=Version")  # Fails where systemd does not run.
    _as_root("tee", str(UNIT), stdin=unit(command, home))
    _as_root("systemctl", "daemon-reload")
    _as_root("systemctl", "enable", "--now", UNIT.name)


def remove() -> None:
    _as_root("systemctl", "disable", "--now", UNIT.name)
    _as_root("rm", str(UNIT))
    _as_root("systemctl", "daemon-reload")


def open_firewall(ports: list[int]) -> str:
    """Linux has several firewalls, and often none, so this only says how."""
    ufw = ",".join(map(str, ports))
    firewalld = " ".join(f"--add-port={port}/tcp" for port in ports)
    return (
        "If phones cannot connect, open the firewall with one of these:\n"
        f"  sudo ufw allow {ufw}/tcp\n"
        f"  sudo firewall-cmd --permanent {firewalld} && sudo firewall-cmd --reload"
    )


def last_output(home: Path) -> str:
    return tools.run("journalctl", f"--unit={UNIT.name}", "--lines=15", check=False).stdout


def _as_root(*command: str, stdin: str = "") -> None:
    tools.run(*(["sudo"] if os.geteuid() else []), *command, stdin=stdin)


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
