import unicodedata
from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from labsite.accounts.roles import Role
from labsite.models.sites import Site
from labsite.validators import is_readable, validate_name


class People(UserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=User.normalize_username(username or ""))


class User(AbstractUser):
    """A person. The network admin is the superuser."""

    full_name = models.CharField(
        _("full name"),
        max_length=150,
        blank=True,
        validators=[validate_name],
        help_text=_("As printed on signed results."),
    )
    first_name = None  # type: ignore[assignment]
    last_name = None  # type: ignore[assignment]
    # Raising this ends every sign-in of the person at once.
    sign_in_generation = models.PositiveIntegerField(default=0, editable=False)

    # Set for the length of a request made with an API token, which opens that site only.
    token_site_id: int | None = None

    objects: ClassVar[People] = People()
    REQUIRED_FIELDS: ClassVar[list[str]] = []

    def __str__(self) -> str:
        return self.get_full_name()

    def get_full_name(self) -> str:
        return self.full_name if is_readable(self.full_name) else self.username

    def get_short_name(self) -> str:
        return self.get_full_name()

    @classmethod
    def normalize_username(cls, username: Any) -> Any:
        """Strip and lower-case a username, since phones add a capital and a space."""
        return unicodedata.normalize("NFKC", username or "").strip().lower()

    def get_session_auth_hash(self) -> str:
        state = f"{super().get_session_auth_hash()}:{self.sign_in_generation}"
        return salted_hmac("labsite.sign-in", state, algorithm="sha256").hexdigest()


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    site = models.ForeignKey(Site, models.CASCADE, related_name="memberships")
    role = models.CharField(_("role"), max_length=16, choices=Role.choices)
    # Set by the site's admin. It shows the person's name to the reviewers of other sites.
    takes_referrals = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "site"], name="one_role_per_site")]

    def __str__(self) -> str:
        return f"{self.user.username}, {self.role} at {self.site.code}"
