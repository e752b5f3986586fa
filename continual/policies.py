"""Changes how a site, or the whole network, learns."""

from django.db import transaction
from django.forms import ModelForm

from continual import runs
from continual.models import NetworkPolicy, RefitRequest, SitePolicy
from labsite import audit
from labsite.models import User


class SiteForm(ModelForm[SitePolicy]):
    class Meta:
        model = SitePolicy
        fields = [
            "approve_changes",
            "takes_part",
            "schedule",
            "fields_needed",
            "random_share",
            "buffer_fields",
            "buffer_share",
            "positive_share",
        ]


class NetworkForm(ModelForm[NetworkPolicy]):
    class Meta:
        model = NetworkPolicy
        fields = [
            "strategy",
            "weight",
            "retention",
            "steps",
            "learning_rate",
            "sensitivity_tolerance",
            "false_alarm_tolerance",
            "least_parasites",
            "least_healthy_cells",
        ]


@transaction.atomic
def save(form: SiteForm | NetworkForm, user: User) -> None:
    NetworkPolicy.locked()
    policy = form.save()
    site = policy.site if isinstance(policy, SitePolicy) else None
    if form.has_changed():
        audit.record(
            "learning.changed",
            policy,
            site=site,
            actor=user,
            before={name: form.initial[name] for name in form.changed_data},
            after={name: form.cleaned_data[name] for name in form.changed_data},
        )
    if site and form.has_changed():
        RefitRequest.send(site.pk)
    if isinstance(policy, SitePolicy) and not policy.takes_part:
        runs.cancel_all(runs.in_progress().filter(sources=site), user)
