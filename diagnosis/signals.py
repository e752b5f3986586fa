"""What other apps can listen for. Each is sent inside the transaction that makes the change."""

from django.dispatch import Signal

# site, user. The demo's day is in place.
demo_loaded = Signal()
# field, analysis, picture.
field_analysed = Signal()
# field, previous_slide
field_moved = Signal()
# slides, locked, and actor. Their fields are deleted next. It may come twice.
patient_erased = Signal()
# reading, of any kind, with its `finding`
reading_finished = Signal()
# reading and finding, about to be signed. A receiver returns what the signer must be told, or None.
signing_shown = Signal()
# slide, locked: its request, its blood counts or the photos that count have changed
slide_changed = Signal()
# result: final, amended or void. The slide is already in its new state.
result_stands = Signal()
