"""The words that the bench's script shows, and its help sheet."""

from typing import Any

from django.utils.translation import gettext as _

from diagnosis.models import Label, Rejection, Stage, Verdict


def text() -> dict[str, Any]:
    return {
        "names": dict(Label.Name.choices + Stage.choices),
        "verdicts": dict(Verdict.Name.choices),
        "reasons": dict(Rejection.choices),
        "suspect": _("Suspect"),
        "doubtful": _("Doubtful"),
        "suggested": _("%(label)s?"),
        "proposed": _("Proposed: %(label)s"),
        "cell": _("%(label)s, field %(number)s"),
        "field": _("Field %(number)s"),
        "undecided": _("Undecided: %(n)s"),
        "allDecided": _("All decided"),
        "selected": _("Selected: %(n)s"),
        "waiting": _("Being analysed"),
        "failed": _("Failed"),
        "flagged": _("Flagged"),
        "saved": _("Saved"),
        "saving": _("Saving…"),
        "unsaved": _("Not saved: %(n)s"),
        "offline": _("No connection. Keep working: your changes are kept here and will be sent."),
        "signedOut": _("You were signed out. Reload to sign in: your changes are kept here."),
        "kept": _("Your unsaved changes are kept here."),
        "noStorage": _("This browser cannot keep unsaved changes. Do not close this page."),
        "closed": _("This reading is closed: it was signed or replaced."),
        "changed": _("The slide has just changed. Look again, then sign."),
        "unreachable": _("The server did not answer. Try again."),
        "saveFirst": _("Your changes must be saved first."),
        "singlesFirst": _("Confirm three parasites one by one before accepting many."),
        "reviewersLabel": _("Only a reviewer can change a reviewer's label."),
        "chooseCell": _("Choose a cell first."),
        "emptyPage": _("No undecided suspect is on this page."),
        "labelled": _("%(label)s: %(n)s"),
        "dismissed": _("Dismissed: %(n)s"),
        "accepted": _("Accepted as infected: %(n)s"),
        "added": _("Added as uninfected. Label it, or undo."),
        "undone": _("Undone"),
        "nothingToUndo": _("Nothing to undo."),
        "photoFailed": _("The photo could not be loaded."),
        "show": _("Show"),
        "gametocytesMarked": _("Marked as gametocytes: %(n)s. Is that all of them?"),
        "gametocytesNone": _("Did you see any gametocyte? None is marked."),
        "sign": _("Sign"),
        "signWith": _("Yes: sign"),
        "signWithout": _("No gametocytes: sign"),
        "back": _("Back to the cells"),
        "backToMark": _("Go back and mark them"),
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
                (["D"], _("Dismiss the page: the undecided suspects you have had on screen")),
                ([shift, "A"], _("Accept the page, after three single confirmations")),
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
                (["C"], _("Mark the field as wholly checked")),
            ],
        ),
        (
            _("Result"),
            [
                (["S"], _("Species, preliminary result and signing")),
                (["M"], _("Manual count")),
                (["?"], _("This sheet")),
            ],
        ),
    ]
