"""The offline package for Windows. It is built on any system, and is no part of the wheel."""
