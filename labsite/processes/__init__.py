"""The processes that `smearlab up` runs, and how it keeps them running."""
