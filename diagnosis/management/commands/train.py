from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from diagnosis.training.recipe import RECIPES, STAGES, Recipe, RecipeError, read_recipe
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.bundle import STARTER, Bundle, BundleError, locate
from labsite import extras


class Command(BaseCommand):
    help = "Train a bundle from labelled data. Run it again to go on after an interruption."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        names = ", ".join(sorted(path.stem for path in RECIPES.iterdir()))
        parser.add_argument("data", type=Path, help="the folder that the recipe's paths start from")
        parser.add_argument("out", type=Path, help="a new folder for the bundle")
        parser.add_argument("--recipe", default="starter", help=f"{names}, or a TOML file")
        parser.add_argument(
            "--parent",
            metavar="BUNDLE",
            help="fine-tune this bundle: a folder, hf://OWNER/REPO, or `starter`",
        )
        parser.add_argument(
            "--leave-out", metavar="SET", help="train without the source that lists this set"
        )
        parser.add_argument(
            "--skip",
            action="append",
            default=[],
            choices=STAGES,
            help="leave this stage's model as it is; may be given more than once",
        )
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--work", type=Path, help="where checkpoints go (default: OUT.work)")
        parser.add_argument(
            "--until",
            choices=STAGES,
            help="train only this stage and the one that it starts from, and make no bundle",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        extras.require_learn()
        # Imported here so that `smearlab --help` does not wait for torch.
        from diagnosis.training.build import Build
        from diagnosis.training.calibrate import CalibrationError
        from diagnosis.training.labels.fields import LabelError
        from diagnosis.training.thick.build import ThickBuild
        from diagnosis.vision.images import ImageError

        out = options["out"]
        if out.exists() and (out.is_file() or any(out.iterdir())):
            raise CommandError(f"{out} is not empty, and a bundle is never overwritten.")
        work = options["work"] or Path(f"{out}.work")
        try:
            chosen = recipe(options)
            kind = {THIN: Build, THICK: ThickBuild}[chosen.film]
            build = kind(chosen, options["data"], work, options["seed"], parent(options))
            if options["until"]:
                getattr(build.stages, options["until"])()
                return
            bundle = build.finish(out)
        except (
            BundleError,
            RecipeError,
            LabelError,
            CalibrationError,
            ImageError,
            OSError,
        ) as error:
            raise CommandError(error) from error
        self.stdout.write(f"Bundle {bundle.name} is in {out}. Its README.md says how it measured.")


def recipe(options: dict[str, Any]) -> Recipe:
    path = Path(options["recipe"])
    whole = read_recipe(path if path.suffix else RECIPES / f"{path}.toml").skipping(options["skip"])
    return whole.without(options["leave_out"]) if options["leave_out"] else whole


def parent(options: dict[str, Any]) -> Bundle | None:
    if not (reference := options["parent"]):
        return None
    return Bundle.open(STARTER if reference == "starter" else locate(reference))
