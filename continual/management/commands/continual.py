import math
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from continual.method.strategies import DEFAULT, STRATEGIES, Plan
from diagnosis.training.recipe import RECIPES, RecipeError, read_recipe
from diagnosis.training.schedule import Schedule
from labsite import extras

# Batch and learning rate.
FIRST_SCHEDULES = {
    "cells": (16, 0.003),
    "infected": (16, 0.002),
    "classifier": (64, 0.002),
    "hard_cases": (64, 0.0012),
}
DETECTORS = ("yolov5n", "yolov5-slim", "yolov5s", "yolov8n", "yolov8s", "yolo11n", "yolo11s")


class Command(BaseCommand):
    help = "Compare the learning strategies on a stream of sites. Run it again to go on."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("sites", nargs="+", type=Path, metavar="SITE", help="folders, in the order to learn")
        add("--out", type=Path, default=Path("continual.json"), help="default: %(default)s")
        add("--work", type=Path, help="where finished steps are kept (default: OUT.work)")
        add(
            "--strategy",
            action="append",
            choices=STRATEGIES,
            help=f"such as {DEFAULT}; repeatable (default: all)",
        )
        add("--folds", type=int, choices=(1, 2, 3), default=3, help="default: %(default)s")
        add("--steps", type=int, default=90, help="for each later site (default: %(default)s)")
        add("--first-steps", type=int, default=1200, help="for the first (default: %(default)s)")
        add("--learning-rate", type=float, default=Plan.learning_rate, help="default: %(default)s")
        add("--lambda", dest="weight", type=float, help="default: 10 for EWC and 1 for LwF")
        add("--detector", choices=DETECTORS, default=DETECTORS[0], help="default: %(default)s")
        add("--seed", type=int, default=0)

    def handle(self, *args: Any, **options: Any) -> None:
        extras.require_learn()
        folders, out = [folder.resolve() for folder in options["sites"]], options["out"]
        if len({folder.name for folder in folders}) < max(len(folders), 2):
            raise CommandError("A stream needs two or more folders, each with a name of its own.")
        for name in ("steps", "first_steps", "learning_rate"):
            if not 0 < options[name] < math.inf:
                raise CommandError(f"--{name.replace('_', '-')} must be above 0.")
        if not 0 <= (options["weight"] or 0) < math.inf or options["seed"] < 0:
            raise CommandError("--lambda and --seed must be 0 or more.")
        # Imported here so that `smearlab --help` does not wait for torch.
        from continual.method.folds import summary
        from continual.method.stream import Stream, write_json
        from diagnosis.training.labels.fields import LabelError
        from diagnosis.vision.images import ImageError

        recipe = read_recipe(RECIPES / "starter.toml")
        schedules = {
            stage: Schedule(options["first_steps"], batch, rate)
            for stage, (batch, rate) in FIRST_SCHEDULES.items()
        }
        # Of the starter's recipe, only the models' design and the seeding are taken.
        recipe = replace(recipe, sources=(), reports={}, composed_scenes=0)
        recipe = replace(recipe, detector=options["detector"], schedules=schedules)
        plan = Plan(**{key: options[key] for key in ("weight", "steps", "learning_rate", "seed")})
        results = []
        try:
            stream = Stream(folders, recipe, plan, options["work"] or Path(f"{out}.work"))
            for strategy in dict.fromkeys(options["strategy"] or STRATEGIES):
                for fold in range(options["folds"]):
                    results.append(stream.run(strategy, fold))
                    write_json(out, results)
                    self.stdout.write(_line(results[-1]))
        except (RecipeError, LabelError, ImageError, OSError) as error:
            raise CommandError(error) from error
        self.stdout.write(summary(results))


def _line(result: dict[str, Any]) -> str:
    def shown(metric: str, figure: str, style: str) -> str:
        value = result["metrics"][metric][figure]
        return "undefined" if value is None else style.format(100 * value)

    return (
        f"{result['strategy']}, fold {result['fold']}: "
        f"cell sensitivity {shown('cell_sensitivity', 'average', '{:.1f}%')} "
        f"(BWT {shown('cell_sensitivity', 'bwt', '{:+z.1f} points')}), "
        f"specificity {shown('cell_specificity', 'average', '{:.2f}%')}"
    )
