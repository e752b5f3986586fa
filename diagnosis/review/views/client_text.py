"""The words that the bench and the tally share: those of saving, counting and signing."""

from django.utils.translation import gettext as _

from diagnosis.models import Label, Rejection, Species, Stage, StatedOutcome, Verdict


def names() -> dict[str, object]:
    """Return the words for the API's fixed values."""
    return {
        **dict(Label.Name.choices + Stage.choices + Species.choices),
        **dict(Verdict.Name.choices + Rejection.choices + StatedOutcome.choices),
        "waiting": _("Being analysed"),
        "failed": _("Failed"),
        "flagged": _("Flagged"),
        "species": _("Species"),
        "stages": _("Stages"),
        "comment": _("Comment"),
        "stated": _("Reported without counts"),
        "stated_per_ul": _("Parasites per µL"),
        "manual_count": _("Thin film"),
        "red_cells": _("Red cells"),
        "asexual": _("Asexual parasites"),
        "gametocytes": _("Gametocytes"),
        "thick_count": _("Thick film"),
        "thick": _("Thick film"),
        "thin": _("Thin film"),
        "fields": _("Fields"),
        "white_cells": _("White cells"),
    }


def text() -> dict[str, str]:
    return _signing() | _saving()


def _signing() -> dict[str, str]:
    return {
        "field": _("Field %(number)s"),
        "fields": _("%(n)s of %(target)s fields"),
        "white_cells": _("%(n)s of %(target)s white cells"),
        "red_cells": _("%(n)s of %(target)s red cells"),
        "noneYet": _("No parasite confirmed yet"),
        "urgent": _("Urgent"),
        "speciesProposed": _("Proposed by %(name)s. Check it before you sign."),
        "noneOfThese": _("None of these: sign"),
        "noneOfTheseNext": _("None of these: sign, and open the next slide"),
        "signNext": _("Sign and open the next slide"),
        "whiteCellsUnseen": _(
            "The density rests on the white cells, and you have not checked any."
        ),
        "handOver": _("Hand over to a reviewer"),
        "subject": _("Slide %(slide)s, patient %(patient)s"),
        "moved": _("This slide now belongs to patient %(now)s. It was under %(before)s."),
        "rejectedFields": _(
            "Fields %(number)s are rejected (%(reason)s). In them: %(undecided)s undecided."
        ),
        "rejectedField": _(
            "Field %(number)s is rejected (%(reason)s). In it: %(parasites)s confirmed, "
            "%(unsure)s unsure, %(undecided)s undecided."
        ),
        "doubtfulUnseen": _("You have decided none of the cells under “Probably not parasites”."),
        "changed": _("The slide has just changed. Look again, then sign."),
        "show": _("Show"),
        "gametocytesMarked": _("Gametocytes are marked. Did you mark all that you saw?"),
        "gametocytesNone": _("Did you see any gametocyte? None is marked."),
        "sign": _("Sign"),
        "signCheck": _("Sign your check of this field"),
        "signWith": _("Yes: sign"),
        "signWithout": _("No gametocytes: sign"),
        "backToMark": _("Go back and mark them"),
    }


def _saving() -> dict[str, str]:
    return {
        "saved": _("Saved"),
        "saving": _("Saving…"),
        "unsaved": _("Not saved: %(n)s"),
        "offline": _("No connection. Keep working: your changes are kept here and will be sent."),
        "signedOut": _("You were signed out. Reload to sign in: your changes are kept here."),
        "kept": _("Your unsaved changes are kept here."),
        "noStorage": _("This browser cannot keep unsaved changes. Do not close this page."),
        "closed": _("This reading is closed: it was signed or replaced."),
        "signedBy": _("%(name)s signed this reading."),
        "findingsMissing": _("Cells that you called infected or unsure are not in it: %(n)s."),
        "countMissing": _("Your last count is not in it."),
        "commentMissing": _("Your comment is not in it: “%(comment)s”"),
        "commentLost": _("Your last comment may not be saved. Check it before you sign."),
        "void": _("This slide is void, and cannot be changed."),
        "withdrawn": _("This slide was withdrawn."),
        "bringBack": _("Bring it back with my changes"),
        "amend": _("Amend with my changes"),
        "carryOn": _("Go on with my changes"),
        "tellReviewer": _("Tell a reviewer, who can amend the result."),
        "confirmDiscard": _("Discard your changes?"),
        "unreachable": _("The server did not answer. Try again."),
        "saveFirst": _("Your changes must be saved first."),
        "notSaved": _("A change was not saved."),
        "findingsNotSaved": _("Cells that you called infected or unsure were not saved: %(n)s."),
        "fieldGone": _("Their photo was moved to another slide, or analysed again."),
        "merged": _("The slide was also changed elsewhere. You now see both sets of changes."),
        "clash": _("You and a colleague gave different answers."),
        "you": _("You"),
        "colleague": _("Your colleague"),
        "anotherCell": _("Another cell: add it as “%(label)s”"),
        "sameCell": _("The same cell, already marked “%(label)s”"),
        "noLabel": _("No label"),
        "keepField": _("Keep the field. Cells called infected or unsure: %(n)s"),
    }
