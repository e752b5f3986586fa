"""The Django project, and what every app shares: sites, people, access, audit, page frame."""

__version__ = "0.4.0"
