"""From a finished reading to a signed result."""
