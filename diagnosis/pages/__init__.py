"""The pages. Views parse a request and call an operation; the rules are elsewhere."""
