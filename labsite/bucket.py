"""An S3 bucket in place of the home's folders. It fails as a disk does, with an OSError."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files.base import ContentFile, File
from storages.backends.s3 import S3Storage


class BucketError(OSError):
    """The S3 server is down, or refuses."""


@contextmanager
def _as_on_a_disk() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response["Error"].get("Code") in ("NoSuchKey", "404"):
            raise FileNotFoundError("The bucket has no such file.") from error
        raise BucketError(f"The S3 server refused: {error}") from error
    except BotoCoreError as error:
        raise BucketError(f"The S3 server cannot be reached: {error}") from error


class Bucket(S3Storage):
    """Talks to its endpoint and to nothing else, whatever AWS settings the machine has."""

    def __init__(self, *, access_key: str, secret_key: str, **options: Any) -> None:
        if not (access_key and secret_key):  # boto would go and ask a cloud's metadata service.
            raise ValueError("A bucket needs an access key and a secret key.")
        super().__init__(
            access_key=access_key,
            secret_key=secret_key,
            security_token=None,
            session_profile=None,
            transfer_config=TransferConfig(use_threads=False, preferred_transfer_client="classic"),
            client_config=Config(
                defaults_mode="legacy",  # "auto" asks the metadata service for the region.
                proxies={},
                s3={"addressing_style": "path"},
                connect_timeout=3,
                read_timeout=30,
                retries={"mode": "standard", "total_max_attempts": 2},
                # Many servers other than Amazon's lack the newer checksums.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
            **options,
        )

    @property
    def bucket(self) -> Any:
        """This thread's bucket. django-storages shares one, which boto does not allow."""
        return self.connection.Bucket(self.bucket_name)

    @_as_on_a_disk()
    def _open(self, name: str, mode: str = "rb") -> File:
        """Download the whole file now, so that it cannot fail halfway through a response."""
        return ContentFile(
            self.bucket.Object(self._normalize_name(name)).get()["Body"].read(), name
        )

    @_as_on_a_disk()
    def _save(self, name: str, content: File) -> str:
        return super()._save(name, content)

    @_as_on_a_disk()
    def delete(self, name: str) -> None:
        super().delete(name)

    @_as_on_a_disk()
    def exists(self, name: str) -> bool:
        return super().exists(name)

    @_as_on_a_disk()
    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        return super().listdir(name)

    @_as_on_a_disk()
    def size(self, name: str) -> int:
        return super().size(name)

    @_as_on_a_disk()
    def get_modified_time(self, name: str) -> datetime:
        return super().get_modified_time(name)
