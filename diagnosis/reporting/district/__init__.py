"""One table across the sites that a person oversees. It holds totals only, and no patient."""
