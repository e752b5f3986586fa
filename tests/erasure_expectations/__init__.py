"""What erasing a patient does to each model that leads to one. Each feature has a module here.

A module may define:

- `DELETED`: labels of the models whose rows go with the patient's fields.
- `DELETED_BY_RECEIVER`: labels of those whose rows a receiver of `patient_erased` deletes.
- `KEPT`: for every other model, its columns that could hold text, as "blanked" or as "figures"
  (only ids and numbers). Several modules may list columns of one model.
"""

import pkgutil
from collections import defaultdict
from importlib import import_module

MODULES = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]


def labels(name):
    return {label for module in MODULES for label in getattr(module, name, "").split()}


def kept_text_columns():
    found = defaultdict(set)
    for module in MODULES:
        for label, columns in getattr(module, "KEPT", {}).items():
            found[label] |= set(" ".join(columns.values()).split())
    return found
