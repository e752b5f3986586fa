"""Asking a named reviewer at another site for their opinion of one slide."""
