"""Which pixels made a classifier say what it said. Only `maps` and `methods` need no torch."""
