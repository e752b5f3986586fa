"""The rules of labelling: turns what a person asks for into a change, or refuses it."""

import numpy as np
from django.utils.translation import gettext as _

from diagnosis import notes
from diagnosis.exceptions import Conflict, Forbidden, Refused
from diagnosis.models import Field, Label, Note, Reading, Species, Stage, Verdict
from diagnosis.review.changes import Change, Values
from diagnosis.review.state import ReadCell, ReadField, ReviewState
from diagnosis.review.totals import Totals
from diagnosis.vision.boxes import overlaps
from labsite.models import User

Name = Label.Name

# A healthy slide brings dozens of false alarms, and one key must not make it positive.
SINGLES_BEFORE_MANY = 3
MIN_BOX_SIDE = 4
# Boxes that share more of their joint area than this are one cell.
SAME_CELL_OVERLAP = 0.5


class LabelActions:
    """One method for each type of action. `state` needs only the fields that the action names."""

    def __init__(self, state: ReviewState, totals: Totals, user: User, *, confirms: bool) -> None:
        self.state, self.totals, self.user, self.confirms = state, totals, user, confirms
        self.reading = state.reading

    def label(self, cells: list[str], name: str, stage: str) -> Change:
        chosen = [self._cell(ref) for ref in dict.fromkeys(cells)]
        alone = len(chosen) == 1
        if name == Name.INFECTED and not alone and not all(cell.is_parasite for cell in chosen):
            self._require_singles()
        for cell in chosen:
            if cell.name == Name.REMOVED and name != Name.REMOVED:
                self._check_box(self._field(cell.field_id), cell.key, cell.box)
        return {"labels": {cell.ref: self._values(cell, name, stage, alone) for cell in chosen}}

    def dismiss(self, cells: list[str]) -> Change:
        """Say that none of these cells is a parasite. Cells that a reviewer decided are skipped.

        A cell that the models or a microscopist called a white cell or artefact stays one.
        """
        labels: dict[str, Values | None] = {}
        for cell in map(self._cell, dict.fromkeys(cells)):
            if cell.is_confirmed:
                continue
            name = Name.UNINFECTED if cell.name in (Name.INFECTED, Name.UNSURE) else cell.name
            labels[cell.ref] = self._values(cell, name, "", alone=False)
        return {"labels": labels}

    def accept(self, cells: list[str]) -> Change:
        """Confirm the suspects among these cells, and the white cells that are asked about."""
        named = [
            cell for cell in map(self._cell, dict.fromkeys(cells)) if cell.name != Name.REMOVED
        ]
        names = {cell.ref: Name.INFECTED.value for cell in named if cell.is_unjudged}
        if names:
            self._require_singles()
        names = {c.ref: c.name for c in named if c.ref in self.totals.undecided} | names
        chosen = [cell for cell in named if cell.ref in names]
        return {"labels": {c.ref: self._values(c, names[c.ref], c.stage, False) for c in chosen}}

    def clear(self, cells: list[str]) -> Change:
        """Take the labels off, which leaves the models' cells and deletes added ones."""
        return {"labels": {self._cell(ref).ref: None for ref in cells}}

    def add(self, cell: str, box: list[int], name: str, stage: str) -> Change:
        field_id, key = cell.split(":")
        field = self._editable_field(int(field_id))
        if key in field.cells:
            raise Conflict("cell_exists", _("This cell is already marked."))
        self._check_box(field, key, box)
        added = ReadCell(field.field.pk, key, box, "", "", None)
        return {"labels": {added.ref: self._values(added, name, stage, alone=True) | {"box": box}}}

    def box(self, cell: str, box: list[int]) -> Change:
        found = self._cell(cell)
        field = self._field(found.field_id)
        self._check_box(field, found.key, box)
        values = {
            "name": found.name,
            "stage": found.stage,
            "box": box,
            "source": found.source,
            "author_id": found.author_id,
            "singly": found.singly,
            "how": found.how,
        }
        return {"labels": {found.ref: values}}

    def verdict(self, field: int, name: str, reason: str) -> Change:
        found = self._field(field)
        vouches = name in (Verdict.Name.ACCEPTED, Verdict.Name.CHECKED)
        has_findings = any(cell.is_parasite or cell.is_unsure for cell in found.cells.values())
        if vouches or found.is_checked or has_findings:
            self._require_reviewer()
        if vouches and found.field.status != Field.Status.DONE:
            raise Refused("not_analysed", _("This field has not been analysed."))
        rejects = name == Verdict.Name.REJECTED
        if rejects and not reason:
            raise Refused("reason_required", _("Say why the field is rejected."))
        values = {"name": name, "reason": reason if rejects else "", "author_id": self.user.pk}
        return {"verdicts": {str(field): values if name else None}}

    def species(self, species: list[str], stages: dict[str, list[str]] | None = None) -> Change:
        """Anyone may name the species. A microscopist's are a proposal, which the signer checks."""
        self._require_whole_slide()
        chosen = [name for name in Species.values if name in species]
        if Species.UNDETERMINED in chosen and len(chosen) > 1:
            raise Refused("invalid_species", _("Name the species, or leave them undetermined."))
        if stages is None:
            stages = self.reading.stages
        elif not set(stages) <= set(chosen):
            raise Refused("invalid_stages", _("Give stages only for the species that you chose."))
        in_order = {
            name: [stage for stage in Stage.values if stage in stages[name]]
            for name in chosen
            if stages.get(name)
        }
        return {"reading": {"species": chosen, "stages": in_order}}

    def comment(self, text: str) -> Change:
        """Store the text in a note, which can be erased. The audit trail gets only its id."""
        self._require_whole_slide()
        note = notes.write(self.state.slide, Note.Kind.COMMENT, text, self.user) if text else None
        return {"reading": {"comment_id": note.pk if note else None}}

    def thick_count(self, count: dict[str, int] | None) -> Change:
        self._require_whole_slide()
        return {"reading": {"thick_count": dict(count) if count else None}}

    def manual_count(self, count: dict[str, int] | None) -> Change:
        self._require_whole_slide()
        if count and count["asexual"] + count["gametocytes"] > count["red_cells"]:
            raise Refused(
                "invalid_count", _("There cannot be more infected cells than red cells counted.")
            )
        return {"reading": {"manual_count": dict(count) if count else None}}

    def _values(self, cell: ReadCell, name: str, stage: str, alone: bool) -> Values:
        if stage and name != Name.INFECTED:
            raise Refused("invalid_stage", _("Only an infected cell has a stage."))
        field = self._field(cell.field_id)
        label = field.labels.get(cell.key)
        if name not in (*field.film.labels, Name.REMOVED):
            name = Name.ARTEFACT  # A thick film has no red cells, so "uninfected" means debris.
        return {
            "name": str(name),
            "stage": stage,
            "box": label.box if label else None,
            "source": str(Label.Source.REVIEWER if self.confirms else Label.Source.MICROSCOPIST),
            "author_id": self.user.pk,
            "singly": self.confirms and name == Name.INFECTED and (alone or cell.singly),
            "how": str(Label.How.SINGLE if alone else Label.How.BATCH),
        }

    def _field(self, field_id: int) -> ReadField:
        if field_id not in self.state.fields:
            raise Refused("unknown_field", _("This field is not on the slide."))
        return self.state.fields[field_id]

    def _editable_field(self, field_id: int) -> ReadField:
        field = self._field(field_id)
        if not field.is_counted:
            raise Refused("field_not_counted", _("This field is rejected or not analysed."))
        if field.is_checked:
            self._require_reviewer()
        return field

    def _cell(self, ref: str) -> ReadCell:
        field_id, key = ref.split(":")
        cell = self._editable_field(int(field_id)).cells.get(key)
        if cell is None:
            raise Refused("unknown_cell", _("This cell is not in the field."))
        if cell.is_confirmed and not self.confirms:
            raise Forbidden("confirmed", _("Only a reviewer can change a reviewer's label."))
        return cell

    def _require_whole_slide(self) -> None:
        if self.reading.kind == Reading.Kind.FIELD_CHECK:
            raise Refused("field_check", _("A check of one field takes only labels on its cells."))

    def _require_reviewer(self) -> None:
        if not self.confirms:
            raise Forbidden("reviewer_only", _("Only a reviewer can do this."))

    def _require_singles(self) -> None:
        if self.confirms and self.totals.sum("confirmed_singly") < SINGLES_BEFORE_MANY:
            raise Refused(
                "confirm_singly", _("Confirm three parasites one by one before accepting many.")
            )

    def _check_box(self, field: ReadField, key: str, box: list[int]) -> None:
        x0, y0, x1, y1 = box
        inside = x0 >= 0 and y0 >= 0 and x1 <= field.field.width and y1 <= field.field.height
        if not inside or min(x1 - x0, y1 - y0) < MIN_BOX_SIDE:
            raise Refused("invalid_box", _("The box is too small, or lies outside the photo."))
        others = [c.box for c in field.cells.values() if c.key != key and c.name != Name.REMOVED]
        if others and overlaps(np.array([box]), np.array(others)).max() > SAME_CELL_OVERLAP:
            raise Refused("same_cell", _("Another box already marks this cell."))
