"""Reads one row's cells into a patient's code and details."""

import re
import unicodedata
from datetime import date

from dateutil.relativedelta import relativedelta
from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.models import PatientIdentity
from diagnosis.patients.lists import birth_dates, stated_ages
from diagnosis.patients.lists.birth_dates import Birth
from diagnosis.patients.lists.headings import AGES, Meaning
from diagnosis.patients.lists.patient_details import ESTIMATE_SLACK_DAYS, Details
from diagnosis.patients.lists.spreadsheets import Cell, plain, shown
from labsite.validators import CONTROL_CHARACTERS

# A row's cells, by their columns' meanings.
Record = dict[str, Cell]

Sex = PatientIdentity.Sex
SEXES = {
    **dict.fromkeys(("f", "female", "woman", "girl", "femme", "feminin", "fille"), Sex.FEMALE),
    **dict.fromkeys(("m", "male", "man", "boy", "h", "homme", "masculin", "garcon"), Sex.MALE),
    **dict.fromkeys(("o", "x", "other", "autre"), Sex.OTHER),
}
NO_NAME = {"", "n a", "null", "unknown", "inconnu", "inconnue"}
# These others can be a person's name.
NOT_KNOWN = NO_NAME | {"na", "nan", "nd", "none", "u"}
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])|#{3,}")
# 1.23E+11, 1001.0 and 1,001.
FORMATTED_NUMBER = re.compile(
    r"\d([.,]\d+)?E\+\d+|\d+[.,]00?|[1-9]\d{0,2}(,\d{3})+(\.00?)?", re.IGNORECASE
)
YES = {"1", "1 0", "true", "t", "yes", "y", "x", "oui", "o", "vrai", "estimated", "estimee"}
NO = {"0", "0 0", "false", "f", "no", "n", "non", "faux", "exact"}
MAX_NAME_LENGTH = 200


def read_code(cell: Cell) -> str:
    if (
        isinstance(cell, date)
        or FORMATTED_NUMBER.fullmatch(cell)
        or SPREADSHEET_ERROR.fullmatch(cell)
    ):
        message = _(
            "The spreadsheet has turned this code into “%(value)s”, as if it were a number "
            "or a date. "
            "Format the column as text, and enter the code again."
        )
        raise Refused("code", message % {"value": cell})
    # The two ways in which a CSV file tells a spreadsheet that a value is text.
    guarded = re.fullmatch(r'="([^"]*)"|\'([-+=@\d].*)', cell)
    code = (guarded[1] or guarded[2] or "") if guarded else cell
    codes.refuse_misscanned(code)
    if plain(code) in ("", "n a", "null", "nan"):
        raise Refused("code", _("This row has no patient code. Enter one, or delete the row."))
    return codes.clean(code)


def read_details(record: Record, order: str, today: date) -> Details:
    known = {key: cell for key, cell in record.items() if plain(cell) not in NOT_KNOWN}
    born, by_age = _stated_birth(known, order, today), _birth_by_age(record, known, order, today)
    if born and by_age:
        born = _checked(born, by_age, known)
    return Details(_name(record), _sex(known.get(Meaning.SEX)), born or by_age)


def _name(record: Record) -> str:
    meanings = (Meaning.GIVEN_NAME, Meaning.MIDDLE_NAME, Meaning.NAME, Meaning.FAMILY_NAME)
    parts = (str(record.get(meaning, "")) for meaning in meanings)
    given, middle, whole, family = (
        "" if plain(part) in NO_NAME else " ".join(part.split()) for part in parts
    )
    # Beside a "Prénom" or a "Surname", the column "Nom" or "Name" holds the other half.
    words = set(plain(whole).split())
    given, middle, family = (
        "" if words > set(plain(part).split()) else part for part in (given, middle, family)
    )
    ordered = (given, middle, whole, family) if given else (whole, middle, family)
    name = unicodedata.normalize("NFC", " ".join(filter(None, ordered)))
    is_broken = CONTROL_CHARACTERS.search(name) or "\ufffd" in name
    if len(name) > MAX_NAME_LENGTH or is_broken or SPREADSHEET_ERROR.fullmatch(name):
        message = _("The name “%(value)s” is too long, or has characters that cannot be read.")
        raise Refused("name", message % {"value": shown(name)})
    return name


def _sex(cell: Cell | None) -> str:
    if cell is not None and (plain(cell) not in SEXES or "?" in str(cell)):
        message = _("“%(value)s” is not a sex. Write F, M or Other, or leave it empty.")
        raise Refused("sex", message % {"value": shown(cell)})
    return "" if cell is None else SEXES[plain(cell)].value


def _stated_birth(known: Record, order: str, today: date) -> Birth | None:
    if Meaning.BORN_ON not in known:
        return None
    value = known[Meaning.BORN_ON]
    if Meaning.BIRTH_MONTH in known and len(str(value)) == 4:
        value = f"{value}-{known[Meaning.BIRTH_MONTH]}-{known.get(Meaning.BIRTH_DAY, '')}".rstrip(
            "-"
        )
    birth = birth_dates.read_birth(value, order, today)
    flag = known.get(Meaning.ESTIMATED, "no")
    if plain(flag) not in YES | NO:
        message = _("“%(value)s” does not say if the date is estimated. Write Yes or No.")
        raise Refused("born_on", message % {"value": shown(flag)})
    return birth._replace(is_estimate=birth.is_estimate or plain(flag) in YES)


def _birth_by_age(record: Record, known: Record, order: str, today: date) -> Birth | None:
    units = dict(AGES)
    if Meaning.AGE_UNIT in record and Meaning.AGE in known:
        units[Meaning.AGE] = stated_ages.unit_named(record[Meaning.AGE_UNIT])
    parts = {key: stated_ages.read_age(known[key], units[key]) for key in AGES if key in known}
    if (age := stated_ages.combine(parts.values())) is None:
        return None
    if (
        Meaning.AGE_UNIT in known
        and Meaning.AGE in known
        and parts[Meaning.AGE].unit != units[Meaning.AGE]
    ):
        message = _("The age “%(value)s” does not fit its unit, “%(unit)s”.")
        values = {"value": shown(known[Meaning.AGE]), "unit": shown(known[Meaning.AGE_UNIT])}
        raise Refused("age", message % values)
    day = known.get(Meaning.AGE_ON, today)
    return age.birth(birth_dates.read_birth(day, order, today).on)


def _checked(born: Birth, by_age: Birth, known: Record) -> Birth:
    """Return the date of birth, unless the age beside it says otherwise."""
    readings = [born]
    if birth_dates.has_short_year(known[Meaning.BORN_ON]):
        readings.append(born._replace(on=born.on - relativedelta(years=100)))
    for reading in readings:
        if abs((reading.on - by_age.on).days) <= ESTIMATE_SLACK_DAYS:
            return reading
    message = _(
        "The date of birth “%(date)s” does not fit the age “%(age)s”. Is the date in another "
        "calendar, or only a placeholder? Correct the row, or leave one of the two columns out."
    )
    age = " ".join(shown(known[key]) for key in (*AGES, Meaning.AGE_UNIT) if key in known)
    raise Refused("columns", message % {"date": shown(known[Meaning.BORN_ON]), "age": age})
