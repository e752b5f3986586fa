"""Finds a patient list's header row, and proposes what each column holds. The user has the say."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from diagnosis.exceptions import Refused
from diagnosis.patients.lists.spreadsheets import Cell, Row, plain, shown
from diagnosis.patients.lists.stated_ages import unit_named

# How far down the header may be, under a title and notes.
ROWS_SEARCHED = 30


class Meaning(models.TextChoices):
    CODE = "code", gettext_lazy("Patient code")
    NAME = "name", gettext_lazy("Name")
    GIVEN_NAME = "first-name", gettext_lazy("First name")
    MIDDLE_NAME = "middle-name", gettext_lazy("Middle name")
    FAMILY_NAME = "last-name", gettext_lazy("Last name")
    SEX = "sex", gettext_lazy("Sex")
    BORN_ON = "birth-date", gettext_lazy("Date or year of birth")
    BIRTH_MONTH = "birth-month", gettext_lazy("Month of birth")
    BIRTH_DAY = "birth-day", gettext_lazy("Day of birth")
    ESTIMATED = "birth-estimated", gettext_lazy("Whether the date of birth is estimated")
    AGE = "age", gettext_lazy("Age")
    AGE_UNIT = "age-unit", gettext_lazy("Unit of the age")
    MONTHS = "age-months", gettext_lazy("Age in months")
    WEEKS = "age-weeks", gettext_lazy("Age in weeks")
    DAYS = "age-days", gettext_lazy("Age in days")
    AGE_ON = "age-date", gettext_lazy("Date on which the age was true")
    IGNORE = "ignore", gettext_lazy("Not imported")


AGES: dict[str, str] = {
    Meaning.AGE: "years",
    Meaning.MONTHS: "months",
    Meaning.WEEKS: "weeks",
    Meaning.DAYS: "days",
}
# The columns that are of use only beside one of some others.
QUALIFIES: dict[str, set[str]] = {
    Meaning.AGE_ON: set(AGES),
    Meaning.AGE_UNIT: {Meaning.AGE},
    **{
        each: {Meaning.BORN_ON}
        for each in (Meaning.ESTIMATED, Meaning.BIRTH_MONTH, Meaning.BIRTH_DAY)
    },
}
# Only where no heading is clearer: an "ID" beside a "Patient code" just numbers the rows.
VAGUE_CODE = "vague"
# In English and French, as `plain` gives them but with no spaces.
HEADINGS = {
    Meaning.CODE: "patientcode patientid patientnumber patientno codepatient codedupatient "
    "idpatient numeropatient numerodupatient npatient nopatient mrn medicalrecordnumber "
    "hospitalnumber recordnumber numerodedossier ndossier ndedossier",
    VAGUE_CODE: "code id identifier identifiant patient pid",
    Meaning.NAME: "name names fullname patientname nom noms nomcomplet nomdupatient nometprenom "
    "nometprenoms nomprenom prenometnom",
    Meaning.GIVEN_NAME: "firstname givenname givennames forename prenom prenoms",
    Meaning.MIDDLE_NAME: "middlename middlenames secondname othername othernames middleinitial "
    "postnom deuxiemeprenom autresprenoms",
    Meaning.FAMILY_NAME: "lastname surname familyname nomdefamille",
    Meaning.SEX: "sex gender sexe genre sexmf sexemf",
    Meaning.BORN_ON: "dateofbirth birthdate birthday dob born bornon birthyear yearofbirth "
    "datedenaissance datenaissance naissance ddn nele neele anneedenaissance",
    Meaning.BIRTH_MONTH: "birthmonth monthofbirth moisdenaissance",
    Meaning.BIRTH_DAY: "dayofbirth jourdenaissance",
    Meaning.ESTIMATED: "birthdateestimated dobestimated dateofbirthestimated estimated "
    "isestimated dateestimee estimee datedenaissanceestimee",
    Meaning.AGE: "age ageyears ageyrs ageinyears ageans ageannees ageenannees",
    Meaning.AGE_UNIT: "ageunit ageunits unitofage uniteage unitedage unitedelage",
    Meaning.MONTHS: "agemonths ageinmonths agemois ageenmois",
    Meaning.WEEKS: "ageweeks ageinweeks agesemaines ageensemaines",
    Meaning.DAYS: "agedays ageindays agejours ageenjours",
    Meaning.AGE_ON: "date today visitdate dateofvisit dateseen registrationdate dateofregistration "
    "dateregistered datedevisite datedeconsultation datedenregistrement",
}
MEANINGS = {heading: str(key) for key, words in HEADINGS.items() for heading in words.split()}
# An unknown heading that may qualify an age or a date of birth, and those that plainly do not.
QUALIFIER = re.compile(r"\b(age|dob|birth\w*|naissance|calend\w+|estim\w+|approx\w*)\b")
UNRELATED = re.compile(
    r"group|band|range|categor|tranche|class|place|lieu|weight|poids|gestation|mother|mere|certif"
)
# A form's group of questions about someone other than the patient.
SOMEONE_ELSE = re.compile(
    r"mother|mere|father|pere|parent|guardian|tuteur|care ?(giver|taker)|accompagn|spouse|husband"
    r"|\b(kin|head|chef)\b|respondent|repondant|enumerator|enqueteur|interviewer"
)
# When a Kobo or ODK form was sent, which may or may not be when its ages were true.
SENT_ON = ("submission time", "submissiondate")
IDENTIFIER = re.compile(r"\b(no|n|nr|num|number|numero|id|code)\b")


def _without_groups(heading: str) -> str:
    """Kobo and ODK put a question's groups before its name. "age/sex" is two names, and stays."""
    if not re.fullmatch(r"\w+(/\w+)+", heading):
        return heading
    *groups, name = heading.split("/")
    is_pair = MEANINGS.get(plain(groups[-1]), VAGUE_CODE) != VAGUE_CODE
    is_unrelated = UNRELATED.search(groups[-1].replace("group", ""))
    return (
        heading if is_pair or is_unrelated or SOMEONE_ELSE.search(plain(" ".join(groups))) else name
    )


def meaning_of(heading: Cell) -> str:
    text = _without_groups(str(heading)[:100])
    whole, short = (plain(each).replace(" ", "") for each in (text, text.partition("(")[0]))
    # A remark in brackets leaves the meaning as it is, except that of an age, which is its unit.
    return MEANINGS.get(whole if short == "age" else short) or MEANINGS.get(whole, "")


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[Cell]

    @classmethod
    def find(cls, rows: Iterable[Row]) -> "Header | None":
        """Choose the row with the most known headings, or else the first full row of words."""
        top = [cls(*row) for row in islice(rows, ROWS_SEARCHED)]
        known = [each for each in top if each.names_code or each.strength[0] > 1]
        if known:
            return max(known, key=lambda header: header.strength)
        widest = max(top, key=lambda header: header.strength[1], default=None)
        if widest is None or widest.strength[1] < 2 or re.search(r"\d", str(widest.cells)):
            return None
        return widest

    @property
    def meanings(self) -> set[str]:
        return set(map(meaning_of, self.cells)) - {""}

    @property
    def names_code(self) -> bool:
        return bool(self.meanings & {Meaning.CODE, VAGUE_CODE})

    @property
    def strength(self) -> tuple[int, int]:
        return len(self.meanings), sum(map(bool, self.cells))


@dataclass
class Column:
    # From 1.
    number: int
    heading: str
    values: list[str]
    # Empty while the user has yet to say.
    meaning: str = ""
    is_chosen: bool = False

    @property
    def title(self) -> str:
        return shown(self.heading) or _("Column %(number)d") % {"number": self.number}

    @property
    def examples(self) -> list[str]:
        return [shown(value) for value in islice(dict.fromkeys(self.values), 3)]

    @property
    def remark(self) -> str:
        """The words of the heading that `meaning_of` did not know."""
        whole = plain(_without_groups(self.heading)).replace(" ", "")
        known = MEANINGS.get(whole) == meaning_of(self.heading)
        return "" if known else self.heading[:100].partition("(")[2].rstrip(") ") or self.heading


def assign(header: Header, rows: list[Row], choices: Mapping[str, str]) -> list[Column]:
    """List the columns, with the meanings that are chosen, by heading or number, or are plain."""
    columns = []
    for index in range(max(len(cells) for _line, cells in [(0, header.cells), *rows])):
        heading = str(header.cells[index]) if index < len(header.cells) else ""
        values = [str(cells[index]) for _line, cells in rows if index < len(cells) and cells[index]]
        if heading or values:
            columns.append(Column(index + 1, heading, [each for each in values if each != heading]))
    for name, meaning in choices.items():
        column = _named(columns, name)
        column.meaning, column.is_chosen = meaning, True

    taken = {column.meaning for column in columns} - {Meaning.MIDDLE_NAME}
    free = [column for column in columns if not column.is_chosen]
    for column in free:
        proposed = meaning_of(column.heading)
        column.meaning = Meaning.IGNORE if proposed in taken else proposed or Meaning.IGNORE
    present = {column.meaning for column in columns}
    for column in free:
        if column.meaning == VAGUE_CODE:
            column.meaning = Meaning.IGNORE if Meaning.CODE in present else Meaning.CODE
        elif column.meaning in QUALIFIES and not present & QUALIFIES[column.meaning]:
            column.meaning = Meaning.IGNORE
    return columns


def doubts(columns: list[Column]) -> list[str]:
    """Say what the user must settle, and clear the meaning of each column that it concerns."""
    found = []
    present = {column.meaning for column in columns}
    unknown = [c for c in columns if not c.is_chosen and not meaning_of(c.heading) and c.values]
    for meaning in sorted(present - {Meaning.IGNORE, Meaning.MIDDLE_NAME}):
        if len(rivals := [column for column in columns if column.meaning == meaning]) > 1:
            message = _("The columns “%(one)s” and “%(other)s” could hold the same thing. Choose.")
            found.append(message % {"one": rivals[0].title, "other": rivals[1].title})
            for column in rivals:
                column.meaning = ""
    if Meaning.CODE not in present:
        found.append(_("Choose the column that holds the patient code."))
    for column in columns:
        if column.meaning == Meaning.CODE and _may_number_rows(column, unknown):
            message = _("“%(name)s” may only number the rows. Choose the patient code’s column.")
            found.append(message % {"name": column.title})
            column.meaning = ""
    for column in unknown:
        heading = plain(column.heading)
        holds_units = present & AGES.keys() and all(map(unit_named, column.values))
        may_date_ages = present & AGES.keys() and Meaning.AGE_ON not in present
        qualifies = QUALIFIER.search(heading) and not UNRELATED.search(heading)
        if holds_units or qualifies or (may_date_ages and heading in SENT_ON):
            message = _("“%(name)s” may say something about the age or the birth. Choose its use.")
            found.append(message % {"name": column.title})
            column.meaning = ""
    return found


def _may_number_rows(code: Column, unknown: list[Column]) -> bool:
    if code.is_chosen or meaning_of(code.heading) != VAGUE_CODE:
        return False
    numbers = [int(value) for value in code.values if re.fullmatch(r"[1-9]\d{0,5}", value)]
    if not numbers or len(numbers) < len(code.values) - 1:  # One may be a total.
        return False
    counts_up = len(numbers) > 1 and numbers == list(range(1, len(numbers) + 1))
    has_rival = any(
        IDENTIFIER.search(plain(other.heading)) and not re.search("phone|tel", plain(other.heading))
        for other in unknown
    )
    return plain(code.heading) != "code" and (counts_up or has_rival)


def _named(columns: list[Column], name: str) -> Column:
    found = [column for column in columns if str(column.number) == name] or [
        column for column in columns if column.heading.casefold() == name.strip().casefold()
    ]
    if len(found) != 1:
        message = _("No single column is named “%(name)s”. Give its heading or its number.")
        raise Refused("columns", message % {"name": shown(name)})
    return found[0]
