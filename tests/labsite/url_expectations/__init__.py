"""Who may open each URL, by its name. The walk fails for a URL that is not listed here.

Besides `OPEN_TO`, a feature's module may have:
- `records(world)`, which creates its records and returns `{"folder": id}`. The id fills each
  `/folder/<int:...>`. `world` has `site`, `owner` (a reviewer) and `result` (a signed one).
- `INPUTS`, `{(method, URL name): {...}}`: what an endpoint checks before it asks who is calling.
  `records` may add to it. A value of None leaves the usual `site` out.
"""

import pkgutil
from importlib import import_module

# Each module here lists one feature's URLs under the least that gets past the door. Some pages
# then ask for more, such as a reviewer to sign or a secret, which their own tests cover. The
# network admin has no role at the site, and sees only pages that show no patient.
FEATURES = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
OPEN_TO = {
    name: who
    for feature in FEATURES
    for who, names in feature.OPEN_TO.items()
    for name in names.split()
}

_ROLES = ["clinician", "microscopist", "reviewer", "admin"]
LET_IN = {
    "anyone": {"anonymous", "outsider", *_ROLES, "network admin"},
    "signed in": {"outsider", *_ROLES, "network admin"},
    "network admin": {"network admin"},
}
for _rank, _role in enumerate(_ROLES):
    LET_IN[_role] = set(_ROLES[_rank:])
    LET_IN[f"{_role} or network admin"] = {*_ROLES[_rank:], "network admin"}
