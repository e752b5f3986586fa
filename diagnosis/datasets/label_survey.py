"""What importing a labelled set would add to a site. It reads every image and changes no row."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from diagnosis import codes
from diagnosis.datasets.label_boxes import Cells, CellSizes, stored_cells
from diagnosis.exceptions import Refused
from diagnosis.films import THICK, THIN
from diagnosis.intake import photos
from diagnosis.intake.register import find_patient
from diagnosis.models import Field, Slide
from diagnosis.review.state import checked_cells
from diagnosis.staging import Staging
from diagnosis.training.labels import splits
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.layout import LABEL_FOLDERS, absolute
from diagnosis.training.labels.problems import Fault, quote
from diagnosis.training.labels.sets import LabelledSet, read_bytes
from diagnosis.vision.analysis import UNINFECTED
from diagnosis.vision.images import MAX_BYTES, Photo
from labsite.models import Site

# Keeps a set's "P1" apart from the clinic's own P1.
PATIENT_PREFIX = "import:"


@dataclass
class NewField:
    source: Path
    # Without its bytes, which are in the staged file.
    photo: Photo
    sha256: str
    staged: str
    cells: Cells
    # The set's own name for the patient.
    patient: str
    claims: list[str]
    film: str


@dataclass
class NewSlide:
    """One patient's new fields."""

    patient_code: str
    split: str
    fields: list[NewField]


@dataclass
class Survey:
    site: Site
    found: LabelledSet
    # Patients of one name are the same only within sets of one name.
    name: str = ""
    cell_size: float | None = None
    keep_empty: bool = False
    # Empty for a set that does not say: then red cells mean a thin film, or the picture tells.
    film: str = ""
    slides: list[NewSlide] = field(default_factory=list, init=False)
    already_here: int = field(default=0, init=False)

    @property
    def fields(self) -> list[NewField]:
        return [each for slide in self.slides for each in slide.fields]

    @cached_property
    def _copied(self) -> set[str]:
        """The patients' names that some image bears other than as its own file name."""
        return {each.patient for each in self.found.fields if each.patient != each.image.name}

    def run(self, files: Staging | None) -> None:
        """Read every field. Problems go to `found`; until there is one, photos go to `files`."""
        self.name = self.name.strip() or _name_of(self.found.root)
        sizes, by_photo = CellSizes(self.found.fields, self.cell_size), dict[str, NewField]()
        for labelled in tqdm(self.found.fields, "fields", leave=False, disable=None):
            with self.found.at(labelled.image):
                if self._is_wanted(labelled):
                    self._look_at(labelled, sizes, by_photo, files)
        by_patient = defaultdict(list)
        for new in by_photo.values():
            by_patient[self._patient_code(new.patient)].append(new)
        for code, fields in by_patient.items():
            with self.found.at(fields[0].source):
                self.slides.append(NewSlide(code, self._split(code, fields), fields))

    def _is_wanted(self, labelled: LabelledField) -> bool:
        if labelled.red_cell_count is not None:
            raise Fault(
                "Its red cells are counted, not marked. Such a field can only be evaluated."
            )
        if not labelled.white_cells_labelled:
            self.found.note(labelled.image, None, "Its white cells are not marked. It is left out.")
            return False
        if not labelled.cells and not self.keep_empty:
            # Labelling tools write an image that nobody has opened in just this way.
            message = "It marks no cell, and is left out. If it truly has none, use --keep-empty."
            self.found.note(labelled.image, None, message)
            return False
        return True

    def _look_at(
        self,
        labelled: LabelledField,
        sizes: CellSizes,
        by_photo: dict[str, NewField],
        files: Staging | None,
    ) -> None:
        data = read_bytes(labelled.image, MAX_BYTES)
        try:
            photo = photos.prepare(data)
        except Refused as refusal:
            raise Fault(refusal.message) from refusal
        film = self._film_of(labelled, photo)
        cells = stored_cells(labelled, film, photo.width, photo.height, sizes)
        split = self.found.split_of(labelled) or splits.TRAIN
        if known := photos.find_photo(self.site, photo):
            self._compare(labelled.image, known, cells, split)
            return
        if twin := by_photo.get(photo.fingerprint):
            if twin.cells != cells:
                raise Fault(f"It is the same photo as {twin.source}, with other labels.")
            twin.claims.append(split)
            self.found.note(labelled.image, None, "The set has this photo twice. It counts once.")
            return

        if len(cells) < len(labelled.cells):
            self.found.note(labelled.image, None, "It has the same box twice, which is one cell.")
        staged = ""
        if files and not self.found.problems:
            staged = files.write(self.site.pk, "fields", photo.jpeg)
        # Two folders can each have a 1.jpg, so a file's name cannot stand for its patient.
        unnamed = labelled.patient == labelled.image.name and labelled.patient not in self._copied
        by_photo[photo.fingerprint] = NewField(
            labelled.image,
            replace(photo, jpeg=b""),
            photo.sha256,
            staged,
            cells,
            f"photo-{photo.fingerprint[:12]}" if unnamed else labelled.patient,
            [split],
            film,
        )

    def _film_of(self, labelled: LabelledField, photo: Photo) -> str:
        """As given, or thin if red cells are marked, or else as the picture shows."""
        if any(cell.label == UNINFECTED for cell in labelled.cells):
            if self.film == THICK.name:
                raise Fault("It marks red cells, which a thick film does not have.")
            return THIN.name
        film = self.film or _film_shown(photo.jpeg)
        if labelled.cells and film == THIN.name:
            message = "It marks no uninfected red cell. For a thick film, use --film thick."
            self.found.note(labelled.image, None, message)
        return film

    def _compare(self, image: Path, known: Field, cells: Cells, split: str) -> None:
        if split == splits.TEST and known.slide.patient.split != splits.TEST:
            raise Fault("It is test data, but the site already has this photo to learn from.")
        self.already_here += 1
        held = checked_cells(known) or ()
        if cells != {tuple(cell.box): (cell.name, cell.stage) for cell in held}:
            whose = "earlier import" if known.slide.state == Slide.State.IMPORTED else "own review"
            message = f"The site has this photo with other labels or none. Its {whose} stands."
            self.found.note(image, None, message)

    def _patient_code(self, patient: str) -> str:
        code = codes.key(f"{PATIENT_PREFIX}{self.name}:{patient}")
        if len(code) <= codes.MAX_LENGTH and code.isprintable():
            return code
        return PATIENT_PREFIX + hashlib.sha256(code.encode(errors="replace")).hexdigest()[:32]

    def _split(self, code: str, fields: list[NewField]) -> str:
        """Choose a patient's side of the split. One test field makes a test patient."""
        held_out = splits.held_out(claim for each in fields for claim in each.claims)
        known = find_patient(self.site, code)
        if known is None:
            return held_out or codes.split_for(self.site.code, fields[0].patient)
        if held_out == splits.TEST and known.split != splits.TEST:
            raise Fault(
                f"It is test data, but patient {quote(fields[0].patient)} was imported before "
                "to learn from. If this is another person, give the set another --name."
            )
        return known.split


def _film_shown(jpeg: bytes) -> str:
    from diagnosis.vision.film_classification import likelier_film  # Slow to load.
    from diagnosis.vision.pipeline import Glance

    return likelier_film(Glance.at(jpeg).evidence)


def _name_of(folder: Path) -> str:
    """Name a set by the nearest folder that is not just a part of it, such as train/."""
    folder = absolute(folder)
    names = (each.name for each in (folder, *folder.parents))
    own = (n for n in names if n.lower() not in LABEL_FOLDERS and not splits.of_folder_name(n))
    return next(own)
