"""The processor time that other processes have used."""

from contextlib import suppress

import psutil


def cpu_ms(processes):
    """Sum the time used so far, with that of each process's finished children."""
    seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return 1000 * seconds
