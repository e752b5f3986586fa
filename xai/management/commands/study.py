from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.core.management import BaseCommand, CommandError

from labsite import extras
from labsite.home import lock
from xai.study.recipe import PRESETS, STAGES, StudyError, read_recipe

if TYPE_CHECKING:
    from xai.study.cells import Cells


class Command(BaseCommand):
    help = "Compare classifiers and their explanations on your cells. Run it again to go on."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("cells", type=Path, help="a folder or tar archive with Parasitized and Uninfected")
        add("--out", type=Path, default=Path("study"), help="a folder (default: %(default)s)")
        add("--test", type=Path, metavar="CELLS", help="other patients' cells, only reported on")
        add("--recipe", default="short", help=f"{', '.join(PRESETS)} or a file (default: short)")
        add(
            "--patient",
            metavar="REGEX",
            help="finds the patient in a file's name (default: C<number>, or all before a _)",
        )
        add("--seed", type=int, default=0)
        add("--only", choices=STAGES, help="run this stage and what it needs, and write no report")

    def handle(self, *args: Any, **options: Any) -> None:
        extras.require_learn()
        if not 0 <= options["seed"] < 2**31:
            raise CommandError(f"--seed must be from 0 to {2**31 - 1}.")
        try:
            self._study(options)
        except BlockingIOError as error:
            raise CommandError(f"Another study is running in {options['out']}.") from error
        except (StudyError, OSError) as error:
            raise CommandError(error) from error
        except KeyboardInterrupt:
            raise CommandError("Stopped. The same command goes on.", returncode=130) from None

    def _study(self, options: dict[str, Any]) -> None:
        recipe, out = read_recipe(options["recipe"]), options["out"]
        cells = self._read(options["cells"], recipe.resize, options["patient"])
        test = options["test"] and self._read(options["test"], recipe.resize, options["patient"])
        # Imported here so that `smearlab --help` does not wait for torch.
        from xai.study.report import FIGURES, REPORT, write_report
        from xai.study.study import Study
        from xai.study.work import Work

        work = Work(out / "work")
        with lock(work.folder, "study", wait=False):
            study = Study(recipe, cells, test, work, options["seed"], self._say)
            if options["only"]:
                getattr(study, options["only"])
                return
            write_report(study.results(), out)
        self._say(f"The report is {out / REPORT}, and its figures are in {out / FIGURES}.")

    def _read(self, source: Path, resize: int, patient: str | None) -> "Cells":
        from xai.study.cells import PATIENT_PATTERN, read_cells

        cells = read_cells(source, resize, patient or PATIENT_PATTERN)
        for line in cells.skipped:
            self.stderr.write(f"Skipped {line}")
        self._say(f"{source}: {len(cells)} cells of {len(set(cells.patients))} patients")
        return cells

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
