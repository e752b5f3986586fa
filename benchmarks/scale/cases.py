"""The kinds of slide that the generated network holds, from clear to heavily infected."""

import random
from dataclasses import dataclass
from typing import Any

from diagnosis.analysis import crops
from diagnosis.films import PHOTOS, Conditions, ThickTally, ThinTally, assess
from diagnosis.models import Analysis, BundleVersion, Result, Slide
from diagnosis.reporting.summaries import summarise
from diagnosis.results.snapshot import MAX_EXAMPLES, Example, ModelAgreement, Snapshot
from diagnosis.vision.analysis import INFECTED, UNINFECTED, Cell
from labsite.models import Site

FIELDS = 10
RED_CELLS = 210
FALSE_ALARMS = 1
THICK_COUNT = ("fields", "white_cells", "asexual", "gametocytes")
WIDTH, HEIGHT, CELL_SIDE = 2988, 5312, 120


@dataclass(frozen=True)
class Case:
    share: float
    # In each field. They are its first cells, and the false alarms follow.
    parasites: int = 0
    species: tuple[str, ...] = ()

    def describe(self, bundle: BundleVersion) -> dict[str, Any]:
        """What the models and the reviewer make of such a slide, at a site with the defaults."""
        site, cells, suspects = Site(), self._cells(), self.parasites + FALSE_ALARMS
        thin = ThinTally(FIELDS * RED_CELLS, FIELDS * self.parasites, method=PHOTOS)
        thick = ThickTally(fields=100, white_cells=200, asexual=600 * self.parasites)
        conditions = Conditions(sensitivity=bundle.sensitivity)
        finding = assess(conditions, [thin, thick], self.species)
        example = Example(field=1, box=list(cells[0].box), name=INFECTED, stage="")
        snapshot = Snapshot(
            method="photos",
            counted_fields=[],
            rejected_fields={},
            bundles=[bundle.name],
            sensitivity=bundle.sensitivity,
            stages={"": thin.asexual} if thin.asexual else {},
            examples=[example] * min(thin.asexual, MAX_EXAMPLES),
            model=ModelAgreement(
                suspects=FIELDS * suspects,
                confirmed=thin.asexual,
                dismissed=FIELDS * FALSE_ALARMS,
                missed=0,
            ),
            undecided=0,
            set_aside=0,
            minimum_cells=site.minimum_cells,
            target_cells=site.target_cells,
            urgent_percent=site.urgent_percent,
            red_cells_measured=False,
            requester="",
            collected_at=None,
            rapid_test="falciparum" if self.parasites else "not_reactive",
            minimum_fields=site.negative_fields,
            white_cells_per_ul=None,
            species_stages={},
            setting="outpatient",
            ward="",
            order_number="",
            pregnant=None,
        )
        return {
            "parasites": self.parasites,
            "suspects": suspects,
            "species": self.species,
            "cells": [Analysis.pack(cell) for cell in cells],
            "tiled": crops.choose(cells, bundle.doubt_threshold),
            "thick_count": {name: getattr(thick, name) for name in THICK_COUNT},
            "finding": finding.as_dict(),
            "figures": Result.columns(finding),
            "snapshot": snapshot,
            "summary": summarise(
                Result(
                    slide=Slide(),
                    species=self.species,
                    snapshot=snapshot,
                    **Result.columns(finding),
                )
            ),
        }

    def _cells(self) -> list[Cell]:
        draw, cells = random.Random(self.parasites), []
        for index in range(RED_CELLS):
            x, y = draw.randrange(WIDTH - CELL_SIDE), draw.randrange(HEIGHT - CELL_SIDE)
            suspect = index < self.parasites + FALSE_ALARMS
            scores = [draw.uniform(0.6, 1) if suspect else draw.uniform(0, 0.01) for _ in range(3)]
            box = (x, y, x + CELL_SIDE, y + CELL_SIDE)
            cells.append(Cell(box, INFECTED if suspect else UNINFECTED, *scores))
        return cells


CASES = (
    Case(0.78),
    Case(0.12, 1, ("falciparum",)),
    Case(0.04, 2, ("vivax",)),
    Case(0.03, 4, ("falciparum", "vivax")),
    Case(0.03, 12, ("falciparum",)),
)
