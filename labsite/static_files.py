"""Static files at addresses that change with their contents, so that browsers may keep them.

All share one version, in the folder's name, because scripts import each other by relative paths.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from whitenoise.middleware import WhiteNoiseMiddleware  # type: ignore[import-untyped]

# Not under STATIC_URL, all of which Django's development server answers itself.
VERSIONED = re.compile(r"/static-(?P<version>[0-9a-f]{12})/(?P<name>.+)")
FOR_A_YEAR = "public, max-age=31536000, immutable"


@cache
def version() -> str:
    files = [
        (name, store.path(name))
        for finder in finders.get_finders()
        for name, store in finder.list([])
    ]
    digest = hashlib.sha256()
    for name, path in sorted(files):
        digest.update(name.encode() + Path(path).read_bytes())
    return digest.hexdigest()[:12]


class VersionedStorage(StaticFilesStorage):
    def url(self, name: str | None) -> str:
        return super().url(name).replace("/static/", f"/static-{version()}/", 1)


class VersionedFilesMiddleware(WhiteNoiseMiddleware):
    """A page from before an upgrade gets today's files too, but no browser may keep those."""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        asked = VERSIONED.fullmatch(request.path_info)
        if asked:
            request.path_info = self.static_prefix + asked["name"]
        response: HttpResponseBase = super().__call__(request)
        # With `autorefresh`, files may be edited while the server runs.
        is_current = asked and asked["version"] == version() and not self.autorefresh
        if is_current and response.status_code in (200, 304):
            response.headers["Cache-Control"] = FOR_A_YEAR
        return response
