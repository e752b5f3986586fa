"""Sets a bundle, as it would be served at a site, against the model that is served there."""

from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass
from typing import Any

from continual import adapters, features, lineage
from continual.labels import ReviewedField
from continual.method import gate
from diagnosis.models.bundles import BundleVersion, Serving, SiteAdapter
from diagnosis.vision.bundle import Bundle
from labsite.models import Site


@dataclass(frozen=True)
class Comparison:
    # As `Run.gate_results` stores it.
    gate_result: dict[str, Any]
    # Stores the adapter that the bundle was judged with, if any, once the bundle is registered.
    save_adapter: Callable[[BundleVersion], SiteAdapter | None] = lambda bundle: None


def compare(
    site: Site,
    live: Serving,
    candidate: Bundle | BundleVersion,
    fields: list[ReviewedField],
    trained: Collection[int],
    tolerance: gate.Tolerance,
) -> Comparison:
    """Judge on the fields that both bundles have features for. `trained` are the candidate's."""
    ids = [field.pk for field in fields]
    readable = features.readable(candidate.name, ids) & features.readable(live.bundle.name, ids)
    fields = [field for field in fields if field.pk in readable]
    old, new = (features.sample(bundle, fields) for bundle in (live.bundle, candidate))
    fit = adapters.fit(new, candidate.threshold, trained)
    trained_before = lineage.trained_patients(live.bundle)
    holdout = new.totals.keys() - {*trained, *trained_before}
    active = gate.Side(old, adapters.as_served(old, live, trained_before)).only(holdout)
    if fit.adapter:
        # An adapter spends its whole allowance of false alarms, which alone can fail a good bundle.
        fitted = gate.Side(new, fit.held_out).only(holdout)
        fit = fit.stricter(gate.threshold_rise(active, fitted, tolerance))
    offered = gate.Side(new, fit.held_out if fit.adapter else new.margins).only(holdout)
    gate_result = {
        "site": site.pk,
        "outcome": gate.judge(active, offered, tolerance),
        "against": str(live),
        "patients": len(holdout),
        "positive_patients": active.sample.positive_patients,
        "in_batch": active.sample.in_batch,
        "is_estimated": active.sample.is_estimated,
        "active": astuple(active.confusion),
        "candidate": astuple(offered.confusion),
    }
    return Comparison(gate_result, lambda bundle: adapters.save(site, bundle, new, fit))
