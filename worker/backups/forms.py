"""Choosing where “Back up now” writes."""

import sys
from pathlib import Path
from typing import Any

import psutil
from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from labsite.validators import validate_line
from worker.backups import recovery, schedule
from worker.backups.models import Backup

# Where Linux desktops and administrators mount USB disks.
MOUNT_ROOTS = ("/media/", "/run/media/", "/mnt/")
FOLDER_NAME = "smearlab-backups"


def destinations() -> dict[str, str]:
    """The folders to offer, with their labels: plugged-in disks first, then those used before."""
    found = {
        str(disk / FOLDER_NAME): _("Disk “%(name)s”") % {"name": disk.name or disk.drive}
        for disk in _other_disks()
    }
    if scheduled := schedule.folder():
        found.setdefault(str(scheduled), str(scheduled))
    used = Backup.objects.filter(is_saved=True, has_files=True).order_by("-pk")
    for folder in used.values_list("folder", flat=True)[:20]:
        if Path(folder).is_dir():
            found.setdefault(folder, folder)
    return found


def _other_disks() -> list[Path]:
    if sys.platform == "win32":
        drives = [each for each in psutil.disk_partitions() if "rw" in each.opts.split(",")]
        drives.sort(key=lambda each: "removable" not in each.opts)
        paths = [Path(each.mountpoint) for each in drives]
        return [path for path in paths if path.drive != settings.SMEARLAB_HOME.drive]
    return [
        Path(disk.mountpoint)
        for disk in psutil.disk_partitions(all=True)
        if disk.mountpoint.startswith(MOUNT_ROOTS) and disk.device.startswith("/dev/")
    ]


class KeyForm(forms.Form):
    key = forms.CharField(
        label=_("The key on your sheet"),
        max_length=100,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    def clean_key(self) -> None:
        if not recovery.confirm(self.cleaned_data["key"]):
            raise ValidationError(_("That is not the key. Check each letter on your sheet."))


class BackupForm(forms.Form):
    destination = forms.ChoiceField(label=_("Back up to"), widget=forms.RadioSelect, required=False)
    folder = forms.CharField(
        label=_("Or a folder on the server"),
        required=False,
        max_length=500,
        validators=[validate_line],
        help_text=_("Its whole path, such as /mnt/usb/smearlab or E:\\smearlab."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if offered := destinations():
            self.fields["destination"].choices = offered  # type: ignore[attr-defined]
            self.initial["destination"] = next(iter(offered))
        else:
            del self.fields["destination"]
            self.fields["folder"].label = _("Folder on the server")
            self.fields["folder"].required = True
            self.fields["folder"].help_text = _(
                "Its whole path, such as /mnt/usb/smearlab or E:\\smearlab. Or plug a USB disk "
                "into the server, and reload this page."
            )

    def clean_folder(self) -> str:
        if not (typed := self.cleaned_data["folder"]):
            return ""
        path = Path(typed)
        if not path.is_absolute():
            raise ValidationError(
                _("Give the whole path, which starts with / or with a drive’s letter.")
            )
        try:
            path = path.resolve()
            is_possible = path.parent.is_dir() and not path.is_file()
        except (OSError, RuntimeError):
            is_possible = False
        if not is_possible:
            raise ValidationError(_("This folder cannot be made. Is its disk plugged in?"))
        if path.is_relative_to(settings.SMEARLAB_HOME):
            raise ValidationError(_("Choose a folder outside Smearlab’s own data."))
        return str(path)

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if not self.errors and not (values["folder"] or values.get("destination")):
            raise ValidationError(_("Choose a disk, or type a folder."))
        return values

    def chosen_folder(self) -> str:
        return str(Path(self.cleaned_data["folder"] or self.cleaned_data["destination"]).resolve())
