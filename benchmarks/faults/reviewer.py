"""A reviewer at the API, who notes what the server said it had saved."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from benchmarks.harness.clients import Client


@dataclass
class SavedReview:
    reading_id: int
    accepted_fields: list[int] = field(default_factory=list)
    # By cell, as the API names it.
    labels: dict[str, str] = field(default_factory=dict)
    signed: bool = False


class Reviewer:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.saved: list[SavedReview] = []

    def review(self, code: str) -> bool:
        """Confirm one parasite, dismiss the other suspects and sign. False if it is too early."""
        (slide,) = self._call("GET", "slides/", params={"code": code})["results"]
        if slide["fields_waiting"]:
            return False
        self.seen = self._call("POST", f"slides/{slide['id']}/review/")
        self.saved.append(saved := SavedReview(self.seen["id"]))
        for each in self.seen["field_verdicts"]:
            self._act("verdict", field=each["id"], name="accepted")
            saved.accepted_fields.append(each["id"])
        first = self.seen["cells"][0]["id"]
        self._act("label", cells=[first], name="infected")
        saved.labels[first] = "infected"
        if rest := [cell["id"] for cell in self.seen["cells"] if cell["undecided"]]:
            self._act("dismiss", cells=rest)
            saved.labels |= dict.fromkeys(rest, "uninfected")
        self._act("species", species=["falciparum"])

        signature = {name: self.seen[name] for name in ("version", "revision")}
        reply = self.client.insist(
            "POST",
            f"reviews/{saved.reading_id}/sign/",
            json=signature | {"gametocytes_seen": False},
        )
        # A signature whose answer was lost is refused as "finished" when it is sent again.
        if not reply.ok and reply.json()["code"] != "finished":
            raise RuntimeError(f"Could not sign: {reply.text}")
        saved.signed = True
        return True

    def _act(self, kind: str, **action: Any) -> None:
        action |= {"type": kind, "id": uuid4().hex, "version": self.seen["version"]}
        self.seen = self._call("POST", f"reviews/{self.seen['id']}/actions/", json=action)

    def _call(self, method: str, path: str, **content: Any) -> Any:
        reply = self.client.insist(method, path, **content)
        if not reply.ok:
            raise RuntimeError(f"{method} {path} was refused: {reply.text}")
        return reply.json()
