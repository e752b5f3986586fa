"""Short calls to the API through a test client."""

import uuid

from django.test import Client


def get(client: Client, path, status=200, /, **query):
    return _checked(client.get(f"/api/v1/{path}/", query), status)


def send(client: Client, path, status=200, method="post", /, **body):
    reply = getattr(client, method)(f"/api/v1/{path}/", body, content_type="application/json")
    return _checked(reply, status)


def act(client, review, type, status=200, **action):
    action |= {"id": uuid.uuid4().hex, "version": review["version"], "type": type}
    return send(client, f"reviews/{review['id']}/actions", status, **action)


def sign(client, review, status=200, **answers):
    seen = {name: review[name] for name in ("version", "revision")}
    return send(client, f"reviews/{review['id']}/sign", status, **seen, **answers)


def undecided(review):
    return [cell["id"] for cell in review["cells"] if cell["undecided"]]


def _checked(reply, status):
    assert reply.status_code == status, reply.content
    return reply.json() if reply.content else None
