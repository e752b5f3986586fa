"""A module in a process that ends, with all that it started, when its starter does."""

import os
import signal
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
            for handle in sockets:
                os.set_handle_inheritable(handle, True)
            self.process = subprocess.Popen(
                [*PYTHON, *module],
                env=environment,
                stdin=subprocess.DEVNULL,
                startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [*sockets]}),
                creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl-C is for the starter.
            )
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            member = win32api.OpenProcess(rights, False, self.process.pid)
            win32job.AssignProcessToJobObject(self.job, member)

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
