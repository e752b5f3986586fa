"""What the scripts of the scan page and the phone's page show."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from diagnosis.vision.images import MAX_BYTES


def context() -> dict[str, Any]:
    """Give what capture/slide.html needs."""
    return {"max_bytes": str(MAX_BYTES), "words": _of_scans() | _of_photos() | _of_the_queue()}


def _of_scans() -> dict[str, str]:
    return {
        "startScan": _("Start the scan"),
        "addToScan": _("Yes, add to this scan"),
        "confirmSlide": _("Yes, start the scan"),
        "sameSlide": _("Is slide {slide} on the stage?"),
        "frames": _("Fields scanned: {n}"),
        "lost": _("Frames dropped for a fault: {n}"),
        "askingCamera": _("Allow the camera, and the scan starts by itself."),
        "scanning": _("Scanning. Move the stage as usual: you hear a tick for each field."),
        "slower": _("Go slower, or rest on each field."),
        "refocus": _("Refocus."),
        "dropped": _("A frame was dropped. {advice}"),
        "scannedBefore": _("This slide has been scanned before."),
        "nextSlide": _("Change the slide."),
        "earlierSlide": _("The camera still shows the slide that was scanned last. Change it."),
        "stopped": _("The scan has ended."),
        "videoEnded": _("The whole video was scanned."),
        "signing": _("The scan ended for signing."),
        "signed": _("The scan ended, because the slide was signed or withdrawn."),
        "slideLeft": _("The scan ended, because no blood film was in view."),
        "longPause": _("The scan ended after a long pause."),
        "hidden": _("The scan ended, because this page was hidden. Keep it in front as you scan."),
        "unplugged": _("The scan ended, because the camera was unplugged. Plug it in again."),
        "notEncoded": _("The scan ended, because this device ran out of memory."),
        "cameraDenied": _(
            "The camera is not allowed. Allow it in the browser’s settings for this page, or "
            "choose photos or a video."
        ),
        "noCamera": _("No camera was found. Plug one in, or choose photos or a video."),
        "cameraBusy": _("The camera did not start. Close any other program that uses it."),
        "needsHttps": _(
            "A live camera needs an address that starts with https. Take photos, or choose a video."
        ),
        "badVideo": _("This browser cannot play the video. Record it as MP4 (H.264)."),
        "oneVideo": _("No video was scanned. Choose one at a time."),
    }


def _of_photos() -> dict[str, str]:
    return {
        "kept": pgettext("photo", "On this device"),
        "sending": pgettext("photo", "Sending"),
        "queued": pgettext("photo", "Received"),
        "running": pgettext("photo", "Analysing"),
        "done": pgettext("photo", "Analysed"),
        "retake": pgettext("photo", "Retake"),
        "failed": pgettext("photo", "Failed"),
        "refused": pgettext("photo", "Refused"),
        "repeat": pgettext("photo", "Repeat"),
        "rejected": pgettext("photo", "Rejected"),
        "elsewhere": _("This photo is filed on another slide, and is not counted here."),
        "countedOnce": _("The same photo as an earlier one. It counts once."),
        "photo": _("Photo {n}"),
        "suspects": _("Suspect cells, for the reviewer: {n}"),
        "notSaved": _("This photo was NOT saved: it could not be read. Take it again."),
        "tooLarge": _("This photo was NOT saved: it is over the limit of 80 MB."),
        "confirmDiscard": _("Delete this photo? The server does not have it."),
    }


def _of_the_queue() -> dict[str, str]:
    return {
        "allSent": _("No picture is waiting on this device."),
        "waiting": _("Pictures to send: {n}. They go by themselves while this page is open."),
        "stuck": _("Unsent pictures that need your attention: {n}."),
        "unsent": _("Not sent: {n}"),
        "held": _("Pictures kept for {person}: {n}. They go when that person scans here again."),
        "unsaved": _(
            "Pictures that this device could not store yet: {n}. Keep this page open until they "
            "are stored or sent."
        ),
        "offline": _("No connection."),
        "noRole": _(
            "You no longer have a role that may send pictures at this site. Ask your admin."
        ),
        "signedOut": _("You were signed out. Reload this page and sign in: no picture is lost."),
        "unchecked": _("The slide will be checked when the server answers."),
        "closedSlide": _("Slide {slide} was signed or withdrawn. More pictures will reopen it."),
        "unknownSlide": _(
            "Slide {slide} of patient {patient} is not registered. Make its request first."
        ),
        "otherPatient": _("Slide {slide} belongs to another patient than its label says."),
        "gone": _("This slide takes no pictures: it is void, or its patient was erased."),
        "confirmDiscardAll": _("Pictures to delete: {n}. The server does not have them. Go on?"),
        "noneWaiting": _("No waiting slide was found."),
        "noList": _("The list of slides cannot be loaded. Scan the slide’s label."),
        "noStorage": _("This browser cannot keep photos. Leave private browsing, or free space."),
        "noBarcode": _("No barcode was found. Move closer, or type the code."),
        "noServer": _("The server did not answer. Check the network and try again."),
        "revoked": _("This phone's pairing has ended. Pair it again: no photo is lost."),
        "notRevoked": _("The server was not told. Revoke this phone under “Account and devices”."),
        "confirmUnpair": _("Unpair this phone? Unsent photos wait until you pair it again."),
    }
