"""The forms for signing in, and for people, passwords and tokens."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.utils.translation import gettext_lazy as _

from labsite import access
from labsite.models import ApiToken, Role, Site, User
from labsite.validators import validate_name

USERNAME_HELP = _("For signing in: letters, digits and . @ + - _ with no spaces.")
PASSWORD_HELP = _("At least 10 characters. A few unrelated words work well.")


class SignInForm(auth_forms.AuthenticationForm):
    error_messages = {
        **auth_forms.AuthenticationForm.error_messages,
        "invalid_login": _("The username or the password is wrong."),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].label = _("Username")


class NetworkAdminForm(auth_forms.UserCreationForm):
    class Meta:
        model = User
        fields = ["full_name", "username"]
        field_classes = {"username": auth_forms.UsernameField}
        labels = {"username": _("Username")}
        help_texts = {"username": USERNAME_HELP}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["full_name"].required = True
        self.fields["username"].widget.attrs["autofocus"] = False
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password2"].help_text = ""


class SetPasswordForm(auth_forms.SetPasswordForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = PASSWORD_HELP
        self.fields["new_password2"].help_text = ""


class ChangePasswordForm(SetPasswordForm, auth_forms.PasswordChangeForm):
    """Asks for the current password as well."""


class NameForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["full_name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["full_name"].required = True


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(
        label=_("Role"), choices=Role.choices, coerce=Role, initial=Role.MICROSCOPIST
    )


class MembershipForm(RoleForm):
    takes_referrals = forms.BooleanField(
        label=_("Other sites may refer hard slides to this person"),
        required=False,
        help_text=_("For a reviewer or an admin. Other sites then see their name."),
    )


class PersonForm(RoleForm):
    full_name = forms.CharField(
        label=_("Full name"),
        max_length=150,
        validators=[validate_name],
        help_text=_("As printed on signed results."),
    )
    username = auth_forms.UsernameField(
        label=_("Username"), max_length=150, help_text=USERNAME_HELP
    )
    field_order = ["full_name", "username", "role"]


class TokenForm(forms.ModelForm[ApiToken]):
    site = forms.ModelChoiceField(Site.objects.none(), label=_("Site"), empty_label=None)

    class Meta:
        model = ApiToken
        fields = ["name", "site", "scope"]

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["site"].queryset = access.sites_for(user, Role.CLINICIAN)  # type: ignore[attr-defined]
        self.fields["scope"].required = False
