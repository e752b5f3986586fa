"""The report: how each bundle in the server's line does on each site's test patients."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from continual import lineage, scores
from continual.method import transfer
from continual.method.confusion import METRICS, ConfusionCounts, Rate
from continual.models import Run
from diagnosis.analysis import bundles
from diagnosis.models.bundles import THIN_FILM, BundleVersion
from labsite.access import is_network_admin, sites_for
from labsite.models import Site, User


@dataclass(frozen=True)
class Report:
    sites: list[Site]
    # What the reader may call each site.
    names: list[str]
    # The bundle that the line starts from, then one for each round.
    line: list[BundleVersion]
    # The index of the site that each round learnt.
    rounds: list[int]
    # A row for each bundle, and a column for each site.
    confusions: list[list[ConfusionCounts]]
    random: list[ConfusionCounts]

    @property
    def metrics(self) -> list[str]:
        """A thick film has no red cells, and so no specificity or accuracy."""
        is_thin = self.line[0].film == THIN_FILM
        return [name for name in METRICS if is_thin or name.endswith("sensitivity")]

    def shares(self, metric: str) -> list[list[Rate]]:
        return [[confusion.rate(metric) for confusion in row] for row in self.confusions]

    def summary(self, metric: str) -> dict[str, transfer.Figure]:
        matrix = [[share.value for share in row] for row in self.shares(metric)[1:]]
        random = [confusion.rate(metric).value for confusion in self.random]
        return transfer.summarise(matrix, self.rounds, random)

    def as_json(self) -> dict[str, Any]:
        def metric_json(metric: str) -> dict[str, Any]:
            start, *rows = self.shares(metric)
            return {
                "matrix": [[share.value for share in row] for row in rows],
                "random": [confusion.rate(metric).value for confusion in self.random],
                **self.summary(metric),
                "shares": [[share.as_json() for share in row] for row in rows],
                "start": [share.as_json() for share in start],
            }

        return {
            "sites": self.names,
            "start": self.line[0].name,
            "rounds": [
                {"bundle": bundle.name, "site": self.names[site]}
                for bundle, site in zip(self.line[1:], self.rounds, strict=True)
            ],
            "metrics": {metric: metric_json(metric) for metric in self.metrics},
        }


def build(site: Site, user: User, film: str = THIN_FILM) -> Report:
    descent = bundles.lineage(lineage.newest(film))
    learnt = {run.candidate_id: run.site for run in Run.objects.filter(candidate__in=descent)}
    line = [descent[0], *(version for version in descent if version.pk in learnt)]
    order = [learnt[version.pk] for version in line[1:]]
    sites = list(dict.fromkeys([*order, site]))
    columns = [_column(each, line) for each in sites]
    *confusions, random = map(list, zip(*columns, strict=True))
    rounds = [sites.index(each) for each in order]
    return Report(sites, site_names(sites, user), line, rounds, confusions, random)


def site_names(sites: list[Site], user: User) -> list[str]:
    own = set(sites if is_network_admin(user) else sites_for(user))
    others = [site for site in sites if site not in own]
    return [
        site.name if site in own else _("Other site %(n)d") % {"n": others.index(site) + 1}
        for site in sites
    ]


def _column(site: Site, line: list[BundleVersion]) -> list[ConfusionCounts]:
    """Sum each bundle's scores, over the fields on which every round was scored."""
    fields = scores.test_fields(site, line[0].film)
    names = [*(version.name for version in line), scores.random_name(line[0])]
    scored = [scores.of(name, fields) for name in names]
    common = set.intersection(*map(set, scored[1:]))
    return [
        sum((each[pk] for pk in common), ConfusionCounts())
        if common <= set(each)
        else ConfusionCounts()
        for each in scored
    ]
