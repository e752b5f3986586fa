"""The `smearlab` command: Django's command line, with hyphenated names and a shorter help."""

import os
import sys

import django
from django.core.management import execute_from_command_line, get_commands, load_command_class

from labsite import __version__

PRODUCT_APPS = ("labsite", "diagnosis", "xai", "continual", "worker")


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "labsite.settings")
    # numpy's matrices are small here, and its idle threads would spin on the models' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    match sys.argv[1:]:
        case [] | ["help" | "--help" | "-h"]:
            print(overview())
        case ["version" | "--version"]:
            print(f"smearlab {__version__}")
        case ["help", name] if not name.startswith("-"):
            execute_from_command_line(["smearlab", name.replace("-", "_"), "--help"])
        case [name, *arguments]:
            execute_from_command_line(["smearlab", name.replace("-", "_"), *arguments])


def overview() -> str:
    django.setup()
    lines = ["Smearlab: from a photo of a blood smear to a signed result.", ""]
    lines += ["usage: smearlab COMMAND [options]", ""]
    own = [(name, app) for name, app in get_commands().items() if app.startswith(PRODUCT_APPS)]
    own.sort(key=lambda item: (item[0] != "up", item[1] != "labsite", item[0]))
    for name, app in own:
        summary = load_command_class(app, name).help.partition(". ")[0].removesuffix(".")
        lines.append(f"  {name.replace('_', '-'):<15} {summary}")
    lines += [
        "",
        "`smearlab COMMAND --help` explains one command.",
        "Django's own commands work too: `smearlab help --commands` lists them.",
    ]
    return "\n".join(lines)
