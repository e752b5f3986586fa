from argparse import ArgumentParser
from typing import Any

from diagnosis.management.model_command import ModelCommand
from diagnosis.vision.images import decode
from diagnosis.vision.pipeline import Analyser


class Command(ModelCommand):
    help = "Give the chance of infection for single-cell images. Needs no server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("files", nargs="+", metavar="FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        analyser = Analyser(self.open_bundle(options))
        self.answer_each(
            options,
            lambda name, data: {"p_infected": analyser.classify(decode(data))},
            lambda line: f"{line['p_infected']:.1%} chance of infection",
        )
