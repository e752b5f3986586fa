import json
import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from diagnosis.management.model_command import ModelCommand
from diagnosis.vision.images import ImageError, decode, encode
from diagnosis.vision.synthetic import draw_field
from labsite import extras


class Command(ModelCommand):
    help = "Time the analysis beside a reference pipeline."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "files",
            nargs="*",
            type=Path,
            metavar="FILE",
            help="photos, or folders of photos (default: one synthetic field)",
        )
        parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
        parser.add_argument("--threads", type=int, default=os.cpu_count())

    def handle(self, *args: Any, **options: Any) -> None:
        extras.require_learn()
        bundle, threads = self.open_bundle(options), options["threads"]
        paths = [
            p
            for path in options["files"]
            for p in (sorted(path.iterdir()) if path.is_dir() else [path])
        ]
        files = [read_photo(path) for path in paths]
        subject = f"{len(files)} photos" if files else "one synthetic field"
        files = files or [encode(draw_field(0, red_cells=220, infected=6, cell_size=120).pixels)]
        # Imported here so that `smearlab --help` does not wait for torch.
        from diagnosis.training.metrics.speed import OURS, time_pipelines

        seconds = time_pipelines(bundle, files, threads, options["rounds"])
        if options["json"]:
            report = {"bundle": bundle.name, "on": subject, "threads": threads, "seconds": seconds}
            self.stdout.write(
                json.dumps(report | {"speedup": seconds["reference"] / seconds[OURS]})
            )
            return
        self.stdout.write(
            f"Bundle {bundle.name}, {subject}, {threads} threads. From bytes to cells:"
        )
        for name, taken in seconds.items():
            self.stdout.write(
                f"  {name:<26}{taken * 1000:7.0f} ms a photo {taken / seconds[OURS]:6.2f}×"
            )


def read_photo(path: Path) -> bytes:
    try:
        decode(data := path.read_bytes())
    except (OSError, ImageError) as error:
        raise CommandError(f"{path}: {error}") from error
    return data
