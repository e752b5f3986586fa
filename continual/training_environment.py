"""The environment variables of a process that retrains. Set them before torch is loaded."""

import os

DEFAULTS = {
    # Threads that spin while they wait are ten times slower as soon as a core has other work.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Huge pages spare each large tensor thousands of page faults.
    "THP_MEM_ALLOC_ENABLE": "1",
    # A run shows its progress on its page, and bars would fill the log.
    "TQDM_DISABLE": "1",
}


def apply() -> None:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
