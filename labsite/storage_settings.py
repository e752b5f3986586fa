"""Django's STORAGES, from the SMEARLAB_S3_ variables."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

STATIC = {"staticfiles": {"BACKEND": "labsite.static_files.VersionedStorage"}}


def storages(variables: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Build the STORAGES setting. A bucket has `media/` and `bundles/`, as a home does."""
    if not variables.get("SMEARLAB_S3_URL"):
        return {"default": {"BACKEND": "django.core.files.storage.FileSystemStorage"}} | STATIC
    options = _bucket_options(variables)
    return {
        alias: {"BACKEND": "labsite.bucket.Bucket", "OPTIONS": {**options, "location": folder}}
        for alias, folder in (("default", "media"), ("bundles", "bundles"))
    } | STATIC


def _bucket_options(variables: Mapping[str, str]) -> dict[str, str]:
    url = urlsplit(variables["SMEARLAB_S3_URL"])
    name = url.path.strip("/")
    has_more = url.username or url.query or "/" in name
    if url.scheme not in ("http", "https") or not url.hostname or not name or has_more:
        raise ImproperlyConfigured("SMEARLAB_S3_URL must look like https://s3.example.org/BUCKET.")
    for needed in ("SMEARLAB_S3_ACCESS_KEY", "SMEARLAB_S3_SECRET_KEY"):
        if not variables.get(needed):
            raise ImproperlyConfigured(f"SMEARLAB_S3_URL needs {needed} too.")
    return {
        "endpoint_url": f"{url.scheme}://{url.netloc}",
        "bucket_name": name,
        "access_key": variables["SMEARLAB_S3_ACCESS_KEY"],
        "secret_key": variables["SMEARLAB_S3_SECRET_KEY"],
        "region_name": variables.get("SMEARLAB_S3_REGION") or "us-east-1",
    }
