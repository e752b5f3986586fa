"""The three API calls that sending a folder needs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import requests

from diagnosis.capture.folder.upload_state import Codes

# To connect, and then for the server to go silent.
TIMEOUTS = (30, 180)
CERTIFICATE_ADVICE = (
    "If the lab has its own certificate, download it from Smearlab's page /trust/, "
    "and name the file with --certificate."
)


class Unavailable(Exception):
    """Worth trying again later."""


class ServerFault(Unavailable):
    """The server answers, but failed on this request."""


class Rejected(Exception):
    """The server will not take this photo."""


class Misconfigured(Exception):
    """No photo can be sent until the address or the token is put right."""


class Client:
    def __init__(self, url: str, token: str, site: str = "", authority: Path | None = None) -> None:
        """`authority` is the certificate to trust, in place of the public ones."""
        self.url, self.wanted_site, self.authority = url.rstrip("/"), site, authority
        self.session = requests.Session()
        self.token, self.site = token, ""
        # Set as `auth`, where a header would give way to an entry in ~/.netrc.
        self.session.auth = self._authorise

    def connect(self) -> None:
        """Learn the token's site, which shows that the address and the token are right."""
        if self.site:
            return
        try:
            code = self._call("GET", "me/", "sites")[0]["code"]
        except Rejected as error:
            raise Misconfigured(f"{self.url} is not Smearlab's address: {error}") from error
        if self.wanted_site and self.wanted_site.lower() != code.lower():
            raise Misconfigured(f"This token is for the site {code}, not {self.wanted_site}.")
        self.site = code

    def patient_id(self, code: str) -> int | None:
        found = self._call("GET", "patients/", "results", params={"site": self.site, "code": code})
        return int(found[0]["id"]) if found else None

    def upload(
        self, codes: Codes, data: bytes, patient_id: int | None = None, film: str = ""
    ) -> int:
        """Send a photo, which needs no Idempotency-Key: the server knows one that it has.

        With `patient_id`, it is refused if that patient has since been erased.
        """
        form = {
            "site": self.site,
            "patient_id": patient_id,
            "film": film or None,
            **codes._asdict(),
        }
        return int(self._call("POST", "fields/", "id", data=form, files={"image": ("photo", data)}))

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _call(self, method: str, path: str, wanted: str, **content: Any) -> Any:
        try:
            reply = self.session.request(
                method,
                f"{self.url}/api/v1/{path}",
                timeout=TIMEOUTS,
                allow_redirects=False,
                verify=str(self.authority) if self.authority else True,
                **content,
            )
        except requests.exceptions.SSLError as error:
            # A server that restarts cuts a connection short, which says nothing of its certificate.
            if "EOF" in str(error):
                raise Unavailable(f"{self.url} does not answer.") from error
            raise Misconfigured(f"Cannot use {self.url}: {error}\n{CERTIFICATE_ADVICE}") from error
        except ValueError as error:
            raise Misconfigured(f"Cannot use {self.url}: {error}") from error
        except requests.RequestException as error:
            raise Unavailable(f"{self.url} does not answer.") from error
        status = reply.status_code
        with suppress(ValueError, KeyError, TypeError):
            if status in (200, 201):
                return reply.json()[wanted]
            detail = reply.json()["detail"]
            if status == 401:
                raise Misconfigured(detail)
            if status == 500:
                raise ServerFault(detail)
            raise (Unavailable if status == 429 else Rejected)(detail)
        if status == 413:
            raise Rejected("A proxy refuses a file of this size.")
        raise Unavailable(f"{self.url} answered {status}, but not as Smearlab does. Check --url.")
