"""Finding a patient list's header row, and what each of its columns holds."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from django.utils.translation import gettext as _

from diagnosis.exceptions import Refused
from diagnosis.patients.lists.spreadsheets import Cell, Row

# How far down the header may be, under a title and notes.
ROWS_SEARCHED = 30
# In English and French, as `plain` gives them but with no spaces.
HEADINGS = {
    "code": "patientcode patientid patientnumber patientno codepatient codedupatient idpatient "
    "numeropatient numerodupatient npatient nopatient mrn medicalrecordnumber hospitalnumber "
    "recordnumber numerodedossier ndossier ndedossier",
    # Only where no heading is clearer: an "ID" beside a "Patient code" just numbers the rows.
    "any_code": "code id identifier identifiant patient pid",
    "name": "name names fullname patientname nom noms nomcomplet nomdupatient nometprenom "
    "nometprenoms nomprenom prenometnom",
    "given_name": "firstname givenname givennames forename prenom prenoms",
    "family_name": "lastname surname familyname nomdefamille",
    "sex": "sex gender sexe genre sexmf sexemf",
    "born_on": "dateofbirth birthdate birthday dob born bornon birthyear yearofbirth "
    "datedenaissance datenaissance naissance ddn nele neele anneedenaissance",
    "age": "age ageyears ageyrs ageinyears ageans ageannees",
    "age_in_months": "agemonths ageinmonths agemois ageenmois",
}
MEANINGS = {heading: key for key, headings in HEADINGS.items() for heading in headings.split()}


def plain(text: Cell) -> str:
    """Lower-case words with no accents or punctuation."""
    letters = unicodedata.normalize("NFKD", str(text).replace("º", "°").casefold())
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+", bare))


def meaning(heading: Cell) -> str:
    text = str(heading)[:100]
    whole, short = (plain(each).replace(" ", "") for each in (text, text.partition("(")[0]))
    # A remark in brackets is dropped, except that of an age, which is its unit.
    return MEANINGS.get(whole) or ("" if short == "age" else MEANINGS.get(short, ""))


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[Cell]
    # The indices of the columns that claim each meaning.
    claims: dict[str, list[int]]

    @classmethod
    def find(cls, rows: Iterable[Row]) -> "Header | None":
        """The row with the most known headings, of those that name a code."""
        headers = []
        for line, cells in islice(rows, ROWS_SEARCHED):
            claims = defaultdict(list)
            for index, cell in enumerate(cells):
                claims[meaning(cell)].append(index)
            claims.pop("", None)
            if code := claims.pop("code", None) or claims.get("any_code"):
                claims.pop("any_code", None)
                headers.append(cls(line, cells, {"code": code, **claims}))
        return max(headers, key=lambda header: header.strength, default=None)

    @property
    def strength(self) -> tuple[int, int]:
        return len(self.claims), sum(map(bool, self.cells))

    def columns(self) -> dict[str, int]:
        for indices in self.claims.values():
            if len(indices) > 1:
                message = _(
                    "Line %(line)d: the columns “%(one)s” and “%(other)s” could hold the same "
                    "thing. Rename or remove one."
                )
                one, other = (self.cells[index] for index in indices[:2])
                raise Refused("header", message % {"line": self.line, "one": one, "other": other})
        return {key: indices[0] for key, indices in self.claims.items()}

    def unused(self) -> list[str]:
        used = self.columns().values()
        return [str(cell) for index, cell in enumerate(self.cells) if cell and index not in used]
