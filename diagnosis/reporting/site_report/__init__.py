"""A site's figures for a period."""
