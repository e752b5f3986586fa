from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from labsite import audit, jobs
from labsite.access import SignedInRequest, network_admin_view
from labsite.models import Site
from worker.backups import recovery, schedule
from worker.backups.forms import BackupForm, KeyForm
from worker.backups.models import Backup, BackupRequest

SHOWN = 10


@network_admin_view
def page(request: SignedInRequest) -> HttpResponse:
    """“Back up now”, and the latest attempts. A backup holds every site, so no site admin may."""
    # No backup leaves from here until the recovery key has been typed back.
    is_confirmed = recovery.is_confirmed()
    form = (BackupForm if is_confirmed else KeyForm)(
        request.POST if request.method == "POST" else None
    )
    if form.is_valid():
        if not isinstance(form, BackupForm):
            messages.success(request, _("The key is right. Lock the sheets away."))
            return redirect("backups")
        with transaction.atomic():
            asked, is_new = BackupRequest.objects.get_or_create(folder=form.chosen_folder())
            for site in Site.objects.filter(is_demo=False) if is_new else []:
                audit.record("backup.requested", asked, site=site, actor=request.user)
            jobs.send("worker.back_up_when_due")
        return redirect("backups")
    context = {
        "form": form,
        "is_confirmed": is_confirmed,
        "requests": list(BackupRequest.objects.order_by("pk")),
        "is_running": schedule.is_running(),
        "attempts": Backup.objects.filter(holds_erased=False).order_by("-pk")[:SHOWN],
    }
    return render(request, "backups/page.html", context)


@network_admin_view
@require_POST
def sheet(request: SignedInRequest) -> HttpResponse:
    sites = list(Site.objects.filter(is_demo=False).order_by("pk"))
    for site in sites:
        audit.record("backup.key_shown", site, site=site, actor=request.user)
    context = {"key": recovery.own_key(), "site_names": [site.name for site in sites[:3]]}
    return render(request, "backups/sheet.html", context)
