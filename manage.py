#!/usr/bin/env python
"""The `smearlab` command, under the name that Django developers look for."""

from labsite.cli import main

if __name__ == "__main__":
    main()
