from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render

from labsite import audit, jobs
from labsite.access import SignedInRequest, network_admin_view
from labsite.models import Site
from worker.backups import schedule
from worker.backups.forms import BackupForm
from worker.backups.models import Backup, BackupRequest

SHOWN = 10


@network_admin_view
def page(request: SignedInRequest) -> HttpResponse:
    """“Back up now”, and the latest attempts. A backup holds every site, so no site admin may."""
    form = BackupForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with transaction.atomic():
            asked, is_new = BackupRequest.objects.get_or_create(folder=form.chosen_folder())
            for site in Site.objects.filter(is_demo=False) if is_new else []:
                audit.record("backup.requested", asked, site=site, actor=request.user)
            jobs.send("worker.back_up_when_due")
        return redirect("backups")
    context = {
        "form": form,
        "requests": list(BackupRequest.objects.order_by("pk")),
        "is_running": schedule.is_running(),
        "attempts": Backup.objects.filter(holds_erased=False).order_by("-pk")[:SHOWN],
    }
    return render(request, "backups/page.html", context)
