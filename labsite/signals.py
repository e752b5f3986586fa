"""What other apps can listen for. Each is sent inside the transaction that makes the change."""

from django.dispatch import Signal

# user, site. The person can no longer work there: they were removed, or became a clinician.
person_removed = Signal()
# user. Whatever could be exchanged for access to their account must end.
password_changed = Signal()
# site, and `changed`: the names of the settings that have new values.
site_changed = Signal()
