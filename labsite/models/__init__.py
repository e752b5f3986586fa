from labsite.accounts.roles import Role
from labsite.models.audit import AuditEntry
from labsite.models.clock import ClockMark
from labsite.models.credentials import ApiToken, OneTimeLink
from labsite.models.heartbeat import Heartbeat
from labsite.models.people import Membership, User
from labsite.models.sites import Site

__all__ = [
    "ApiToken",
    "AuditEntry",
    "ClockMark",
    "Heartbeat",
    "Membership",
    "OneTimeLink",
    "Role",
    "Site",
    "User",
]
