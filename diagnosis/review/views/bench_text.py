"""The words that the bench's script shows, and its help sheet."""

from django.utils.translation import gettext as _


def text() -> dict[str, str]:
    return _cells() | _result()


def _cells() -> dict[str, str]:
    return {
        "suspect": _("Parasite?"),
        "doubtful": _("Probably not"),
        "other": _("Stained object"),
        "suggested": _("%(label)s?"),
        "proposed": _("Proposed: %(label)s"),
        "cell": _("%(label)s, field %(number)s"),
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
        "tapParasites": _("Tap each parasite, then press “None infected”."),
        "tapWrong": _("Tap each cell whose caption is wrong, then confirm."),
        "singlesOnPage": _("Tap each wrong caption. Confirm three parasites with “Infected”."),
        "enoughJudged": _("The result needs no more cells."),
        "pageMayFollow": _("Another page may follow once this is saved."),
        "notParasite": _("Not a parasite"),
        "pageConfirmed": _("Confirmed: %(n)s"),
        "undone": _("Undone"),
        "nothingToUndo": _("Nothing to undo."),
        "becomesThick": _("Analyse as a thick film"),
        "becomesThin": _("Analyse as a thin film"),
        "labelsLost": _("The photo will be analysed again, and its labels will be lost."),
        "signedAgain": _("The photo will be analysed again, and the slide must be signed again."),
        "findingsInPhoto": _("Called infected or unsure: %(n)s"),
        "photoDeleted": _("The full photo was deleted. This is a small copy."),
        "photoFailed": _("The photo could not be loaded."),
    }


def _result() -> dict[str, str]:
    return {
        "keepGoing": _("Some cells or fields still need a decision."),
        "enough_red_cells": _("%(n)s red cells: enough photos"),
        "enough_white_cells": _("%(n)s white cells: enough photos"),
        "back": _("Back to the cells"),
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
                ([_("Space")], _("On a page of a large slide: give the cell the other answer")),
                ([_("Enter")], _("Confirm that page")),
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
                (["V"], _("Keep or reject all flagged photos on one page")),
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
