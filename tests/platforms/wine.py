"""The offline package on a Windows that Wine stands in for."""

import subprocess
import time
import zipfile
from contextlib import suppress

import psutil

from benchmarks.harness.installation import MANAGE, Installation, wait_for
from benchmarks.harness.servers import free_port

# Debian 13's, since the Wine 8 of Debian 12 loads neither pydantic nor typst.
ROOT = MANAGE.parent / "build/wine"
WINE, SERVER = "/usr/lib/wine/wine64", "/usr/lib/wine/wineserver64"
USER = "Amélie N'Diaye"


class Windows(Installation):
    """One user's computer, with the package on the desktop and the home where it is by default."""

    def __init__(self, folder):
        super().__init__(folder, embedded=True)
        self.https_port = free_port()
        self.folder, self.prefix = folder, folder / "prefix"
        self.profile = self.prefix / "drive_c/users" / USER
        self.home, self.opened = self.profile / ".smearlab", folder / "opened"
        # Wine hands an address to this program, in place of a browser.
        (folder / "xdg-open").write_text(f'#!/bin/sh\necho "$1" >> "{self.opened}"\n')
        (folder / "xdg-open").chmod(0o755)
        (folder / "tmp").mkdir()
        self.environment = {
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "PATH": f"{folder}:/usr/bin",
            "USER": USER,
            "WINEDEBUG": "-all",
            # Wine's own C library lacks functions that NumPy calls.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",
            "WINEPREFIX": str(self.prefix),
            "XDG_RUNTIME_DIR": str(folder),
            "SMEARLAB_THREADS": "1",
        }
        self.ports = ["--port", str(self.port), "--https-port", str(self.https_port)]
        self.sandbox = ["bwrap", "--bind", ROOT, "/", "--dev", "/dev", "--proc", "/proc"]
        self.sandbox += ["--ro-bind", "/sys", "/sys", "--ro-bind", "/etc/hosts", "/etc/hosts"]
        self.sandbox += ["--bind", folder / "tmp", "/tmp", "--bind", folder, folder]

    def switch_on(self):
        self.prefix.mkdir(exist_ok=True)
        self._quietly(SERVER, "--persistent")
        self._quietly(WINE, "wineboot")

    def cut_power(self):
        while running := self.processes():
            for each in running:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            time.sleep(0.2)
        if self.process:
            self.process.wait(60)
            self.process = None

    def unpack(self, package):
        with zipfile.ZipFile(package) as archive:
            archive.extractall(self.profile / "Desktop")
        (unpacked,) = (self.profile / "Desktop").glob("Smearlab-*")
        self.package = unpacked
        self.command = self.script("smearlab.cmd")

    def script(self, name):
        return [*self.sandbox, "--chdir", self.package, WINE, "cmd", "/c", "call", f".\\{name}"]

    def double_click(self):
        """Returns the address that the browser was opened at."""
        self.opened.unlink(missing_ok=True)
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [*self.script("Start Smearlab.cmd"), *self.ports],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.process = self.process if self.process and self.process.poll() is None else process
        wait_for(self._is_ready, "the package to start", 600, every=1)
        return wait_for(lambda: self.opened.exists() and self.opened.read_text(), "a browser")

    def processes(self):
        return [
            each
            for each in psutil.process_iter(["name", "cmdline", "environ"])
            if (each.info["environ"] or {}).get("WINEPREFIX") == str(self.prefix)
        ]

    def pythons(self, *words):
        """The Python processes whose command line has these words."""
        pythons = (each for each in self.processes() if each.info["name"] == "python.exe")
        return [each for each in pythons if set(words) <= set(each.info["cmdline"])]

    def stop(self):
        """Kill `up` alone, as closing its window does."""
        (supervisor,) = self.pythons("up")
        supervisor.kill()
        wait_for(lambda: not self.pythons(), "Windows to end its processes", 60)
        self.process.wait(60)
        self.process = None

    def _quietly(self, *command):
        nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run([*self.sandbox, *command], env=self.environment, check=True, **nothing)
