"""The audit trail in plain words: a site's whole trail, and one slide's history."""
