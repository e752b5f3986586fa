"""Reading a site's audit trail."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from labsite.access import SiteRequest, site_view
from labsite.audit import ACTION_NAMES
from labsite.models import AuditEntry, Role, Site, User

PAGE_SIZE = 50


def _actions() -> list[tuple[str, Any]]:
    return [("", _("All")), *sorted(ACTION_NAMES.items(), key=lambda item: str(item[1]))]


class AuditFilter(forms.Form):
    action = forms.ChoiceField(label=_("Action"), choices=_actions, required=False)
    person = forms.CharField(label=_("Username"), required=False)
    until = forms.DateField(
        label=_("Up to"), required=False, widget=forms.DateInput(attrs={"type": "date"})
    )
    before = forms.IntegerField(required=False, widget=forms.HiddenInput)


@site_view(Role.ADMIN)
def trail(request: SiteRequest, site: Site) -> HttpResponse:
    form = AuditFilter(request.GET)
    entries = AuditEntry.objects.filter(site=site).select_related("actor")
    if form.is_valid():
        lookups = {
            "action": form.cleaned_data["action"],
            "actor__username": User.normalize_username(form.cleaned_data["person"]),
            "at__date__lte": form.cleaned_data["until"],
            "pk__lt": form.cleaned_data["before"],
        }
        entries = entries.filter(**{lookup: value for lookup, value in lookups.items() if value})
    else:
        entries = entries.none()
    # Paged by id, because counting a long trail is slow.
    page = list(entries[: PAGE_SIZE + 1])
    context = {
        "site": site,
        "form": form,
        "rows": [_row(entry) for entry in page[:PAGE_SIZE]],
        "older_than": page[PAGE_SIZE - 1].pk if len(page) > PAGE_SIZE else None,
    }
    return render(request, "labsite/site_audit.html", context)


def _row(entry: AuditEntry) -> dict[str, Any]:
    changes = []
    for name in {**entry.before, **entry.after}:
        values = [side[name] for side in (entry.before, entry.after) if name in side]
        shown = dict.fromkeys("–" if value in (None, "") else str(value) for value in values)
        changes.append((name.replace("_", " "), " → ".join(shown)))
    return {
        "entry": entry,
        "action": ACTION_NAMES.get(entry.action, entry.action),
        "target": f"{entry.target_type.partition('.')[2]} {entry.target_id}",
        "changes": changes,
    }
