from argparse import ArgumentParser
from itertools import count
from pathlib import Path
from typing import Any

from diagnosis.management.model_command import Answer, ModelCommand
from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.film_classification import observe_any
from diagnosis.vision.images import decode, encode
from diagnosis.vision.overlay import draw_overlay

SUMMARIES = {
    THIN: "{red_cells} red cells, {infected} suspected infected (unreviewed)",
    THICK: "thick film, {white_cells} white cells, {infected} suspected parasites (unreviewed)",
}


class Command(ModelCommand):
    help = "Find and call the cells in photos of thin or thick films. Needs no server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        self.add_film_argument(parser)
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument(
            "--overlay",
            type=Path,
            metavar="FOLDER",
            help="also write each photo with its boxes, as FOLDER/NAME.overlay.jpg",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        analysers = self.analysers(options)

        def answer(name: str, data: bytes) -> Answer:
            analyser, picture, seen = observe_any(data, analysers, options["film"] or "")
            analysis = analyser.decide(picture, seen)
            if not options["overlay"]:
                return analysis.as_json()
            path = unused_path(options["overlay"], Path(name).stem)
            path.write_bytes(encode(draw_overlay(decode(data), analysis)))
            return analysis.as_json() | {"overlay": str(path)}

        self.answer_each(options, answer, describe)


def unused_path(folder: Path, stem: str) -> Path:
    """Phones reuse names from folder to folder, and no overlay may replace another."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.overlay.jpg" for n in count(1))
    return next(path for path in paths if not path.exists())


def describe(line: Answer) -> str:
    text = SUMMARIES[line["film"]].format(**line)
    if line["flags"]:
        text += f"; FLAGGED: {', '.join(line['flags']).replace('_', ' ')}"
    return text + (f"; overlay in {line['overlay']}" if "overlay" in line else "")
