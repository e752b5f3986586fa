"""People, roles, tokens and signing in."""
