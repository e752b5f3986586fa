"""A module in a process that ends, with all that it started, when its starter does."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

# -P keeps a stray `worker` folder in the current directory from being imported.
PYTHON = [sys.executable, "-P", "-m"]

if sys.platform == "win32":
    import win32api
    import win32con
    import win32job

    class Group:
        """A job object. Windows ends its processes once nobody holds it."""

        def __init__(
            self, module: Sequence[str], environment: dict[str, str], sockets: Sequence[int]
        ) -> None:
            self.job = win32job.CreateJobObject(None, "")
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(self.job, kind)
            limits["BasicLimitInformation"]["LimitFlags"] = (
                win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            )
            win32job.SetInformationJobObject(self.job, kind, limits)
            # A venv's python.exe only starts the real one, which would get neither job nor sockets.
            self.process = subprocess.Popen(
                [*PYTHON, "labsite.processes.socket_receiver", *module],
                executable=sys._base_executable,
                env={**environment, "__PYVENV_LAUNCHER__": sys.executable},
                stdin=subprocess.PIPE,
                creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl-C is for the starter.
            )
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            member = win32api.OpenProcess(rights, False, self.process.pid)
            win32job.AssignProcessToJobObject(self.job, member)
            with self.process.stdin as pipe:
                pipe.write(json.dumps({each: self._share(each) for each in sockets}).encode())

        def _share(self, descriptor: int) -> str:
            borrowed = socket.socket(fileno=descriptor)
            try:
                return borrowed.share(self.process.pid).hex()
            finally:
                borrowed.detach()

        def kill(self) -> None:
            win32job.TerminateJobObject(self.job, 1)
            self.process.wait()

else:

    class Group:
        """A process group, whose leader watches a pipe from the starter."""

        def __init__(
            self, module: Sequence[str], environment: dict[str, str], sockets: Sequence[int]
        ) -> None:
            self.process = subprocess.Popen(
                [*PYTHON, "labsite.processes.parent_watchdog", *module],
                env=environment,
                stdin=subprocess.PIPE,
                pass_fds=sockets,
                start_new_session=True,
            )

        def kill(self) -> None:
            with suppress(ProcessLookupError), self.process:
                os.killpg(self.process.pid, signal.SIGKILL)
