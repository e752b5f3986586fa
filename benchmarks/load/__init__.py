"""Smearlab under load: many phones, a long backlog, more workers, and one whole slide."""
