"""Looking after an installation as a whole."""
