"""The words that the bench's script shows, and its help sheet."""

from django.utils.translation import gettext as _

from diagnosis.models import Label, Rejection, Species, Stage, Verdict


def names() -> dict[str, object]:
    """Return the words for the API's fixed values."""
    return {
        **dict(Label.Name.choices + Stage.choices + Species.choices),
        **dict(Verdict.Name.choices + Rejection.choices),
        "waiting": _("Being analysed"),
        "failed": _("Failed"),
        "flagged": _("Flagged"),
        "species": _("Species"),
        "stages": _("Stages"),
        "manual_count": _("Manual count"),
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
    return _cells() | _result() | _saving()


def _cells() -> dict[str, str]:
    return {
        "suspect": _("Parasite?"),
        "doubtful": _("Probably not"),
        "other": _("Stained object"),
        "suggested": _("%(label)s?"),
        "proposed": _("Proposed: %(label)s"),
        "cell": _("%(label)s, field %(number)s"),
        "field": _("Field %(number)s"),
        "undecided": _("Undecided: %(n)s"),
        "allDecided": _("All decided"),
        "selected": _("Selected: %(n)s"),
        "singlesFirst": _("Confirm three parasites one by one before accepting many."),
        "reviewersLabel": _("Only a reviewer can change a reviewer's label."),
        "chooseCell": _("Choose a cell first."),
        "emptyPage": _("No cell on the screen is waiting for a decision."),
        "labelled": _("%(label)s: %(n)s"),
        "dismissed": _("Not infected: %(n)s"),
        "accepted": _("Accepted as infected: %(n)s"),
        "added": _("Added as “%(label)s”. Label it, or undo."),
        "undone": _("Undone"),
        "nothingToUndo": _("Nothing to undo."),
        "becomesThick": _("This is a thick film: analyse it again"),
        "becomesThin": _("This is a thin film: analyse it again"),
        "photoDeleted": _("The full photo was deleted. This is a small copy."),
        "photoFailed": _("The photo could not be loaded."),
    }


def _result() -> dict[str, str]:
    return {
        "noneYet": _("No parasite confirmed yet"),
        "keepGoing": _("Some cells or fields still need a decision."),
        "progress": _("%(n)s of %(target)s red cells"),
        "precise": _("%(n)s red cells: enough photos"),
        "thickProgress": _("%(n)s of %(target)s white cells"),
        "thickPrecise": _("%(n)s white cells: enough photos"),
        "uncounted": _("Confirmed parasites not counted: %(n)s"),
        "manualReplaces": _("The manual count replaces the photos."),
        "uncountedNotice": _("The manual count leaves out parasites confirmed in photos: %(n)s."),
        "subject": _("Slide %(slide)s, patient %(patient)s"),
        "moved": _("This slide now belongs to patient %(now)s. It was under %(before)s."),
        "rejectedField": _(
            "Field %(number)s is rejected (%(reason)s). Undecided suspects in it: %(n)s."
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
        "back": _("Back to the cells"),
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
        "tellReviewer": _("Tell a reviewer, who can amend the result."),
        "confirmDiscard": _("Discard the cells that you called infected or unsure (%(n)s)?"),
        "unreachable": _("The server did not answer. Try again."),
        "saveFirst": _("Your changes must be saved first."),
        "notSaved": _("A change was not saved."),
        "findingsNotSaved": _("Cells that you called infected or unsure were not saved: %(n)s."),
        "fieldGone": _("Their photo was moved to another slide, or analysed again."),
        "merged": _("The slide was also changed elsewhere. You now see both sets of changes."),
        "clash": _("You and a colleague gave different answers."),
        "you": _("You"),
        "colleague": _("Your colleague"),
        "noLabel": _("No label"),
        "keepField": _("Keep the field. Cells called infected or unsure: %(n)s"),
    }


def keys() -> list[tuple[str, list[tuple[list[str], str]]]]:
    shift, arrows = _("Shift"), "← ↑ → ↓"
    return [
        (
            _("Labels"),
            [
                (["I"], _("Infected")),
                (["1–4"], _("Ring, trophozoite, schizont, gametocyte")),
                (["U"], _("Uninfected")),
                (["W"], _("White cell")),
                (["P"], _("Platelet or artefact")),
                (["Q"], _("Unsure")),
                ([_("Delete")], _("Remove a false cell")),
                (["Z"], _("Undo")),
            ],
        ),
        (
            _("Gallery"),
            [
                ([arrows], _("Go to another cell")),
                ([shift, arrows], _("Select a run of cells")),
                ([_("Space")], _("Add a cell to the selection, or take it out")),
                (["Ctrl", "A"], _("Select the page")),
                ([_("Esc")], _("Clear the selection")),
                (["D"], _("None of the undecided cells that you have had on screen is infected")),
                ([shift, "A"], _("All of them are infected (confirm three one by one first)")),
            ],
        ),
        (
            _("Field"),
            [
                (["F"], _("Go between the gallery and the field")),
                ([arrows], _("Pan")),
                (["+ − 0"], _("Zoom in, zoom out, whole field")),
                ([_("Enter")], _("Choose the cell under the cross, or add one there")),
                ([shift, arrows], _("Move the chosen box")),
                (["Ctrl", arrows], _("Resize the chosen box")),
                (["H"], _("Hide or show the boxes")),
                (["B N"], _("Previous field, next field")),
                (["K"], _("Keep a flagged or rejected field")),
                (["R"], _("Reject the field")),
                (["C"], _("Say that you checked all cells in the field")),
            ],
        ),
        (
            _("Result"),
            [
                (["S"], _("Species, preliminary result and signing")),
                (["T"], _("Count the thick film at the eyepiece")),
                (["M"], _("Count the thin film at the eyepiece")),
                (["?"], _("This sheet")),
            ],
        ),
    ]
