"""The API as `smearlab up` serves it."""

import json
import re
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from benchmarks.harness.installation import wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis import lab
from tests.diagnosis.api.remote import Remote

MANUAL = Path(__file__).parents[3] / "docs/developer/api.md"
SITE = "api"
SETTINGS = f"""
seed = 1
[parameters]
site = "{SITE}"
"body.site" = "{SITE}"
[generation]
max-examples = 5
database = "none"
[phases.stateful]
enabled = false
# A request can fit the schema and still break a rule, such as a birth in the future.
[checks.positive_data_acceptance]
enabled = false
"""


@pytest.fixture(scope="module")
def api(server):
    server.run("add-site", SITE)
    return Remote(server.url, server.add_user("integrator", SITE, "admin"))


@pytest.mark.starter
@pytest.mark.needs("curl", "jq")
def test_the_manual_goes_from_token_to_result(server, tmp_path):
    commands = "".join(re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    assert commands.count("http://localhost:8000") == 1
    smearlab = f'smearlab() {{ {shlex.join(map(str, server.command))} "$@"; }}\n'
    (tmp_path / "field.jpg").write_bytes(encode(draw_field(1, infected=3).pixels))
    script = smearlab + commands.replace("http://localhost:8000", server.url)
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=server.environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-2] == "Positive"
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["status"], result["finding"]["films"]["thin"]["asexual"]) == ("final", 1)
    assert (tmp_path / "cell.jpg").read_bytes().startswith(b"\xff\xd8")
    assert (tmp_path / "result.pdf").read_bytes().startswith(b"%PDF")
    assert '"30020004"' in (tmp_path / "result.fhir.json").read_text()


def test_eight_parallel_posts_with_one_key_give_one_field_and_one_job(server, api):
    photo, together = lab.photo(), threading.Barrier(8)

    def post(_):
        together.wait()
        return api.upload(SITE, "P1", "S1", photo, key="one")

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]
    (pk,) = {reply.json()["id"] for reply in replies}
    assert api.upload(SITE, "P1", "S1", lab.photo(), key="one").status_code == 409
    assert api.upload(SITE, "P1", "S1", photo, key="two").json()["id"] == pk

    wait_for(lambda: api.get(f"fields/{pk}")["status"] == "done", "the analysis")
    assert [field["id"] for field in api.list("fields", slide="S1")] == [pk]
    attempts = f"print(Field.objects.get(pk={pk}).attempts)"
    assert server.run("shell", "--verbosity", "0", "--command", attempts).stdout == "1\n"


def test_the_schema_is_valid_and_complete(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yml")
    assert "Idempotency-Key" in (tmp_path / "schema.yml").read_text()


@pytest.mark.embedded
def test_schemathesis_finds_nothing(server, api, tmp_path):
    signed, unsigned = (api.analysed_review(SITE, code) for code in ("signed", "unsigned"))
    result = api.sign_manual_count(signed)
    ids = {
        "patients": result["patient_id"],
        "slides": unsigned["slide_id"],
        "fields": unsigned["field_verdicts"][0]["id"],
        "reviews": unsigned["id"],
        "results": result["id"],
    }
    # Made-up ids and sites would only ever meet a 404.
    settings = [SETTINGS] + [
        f'[[operations]]\ninclude-path-regex = "^/api/v1/{name}/.id."\nparameters = {{ id = {pk} }}'
        for name, pk in ids.items()
    ]
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/api/v1/schema/",
    ]
    command += ["--header", f"Authorization: Bearer {api.token}", "--no-color"]
    # Revoking the token would end the run.
    command += ["--exclude-path", "/api/v1/me/token/"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_viewer_lists_and_tries_requests(server, api, page, assert_accessible):
    server.sign_in(page, "integrator")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{server.url}/api/v1/")
    operation = page.locator("#operations-queue-queue_next_create")
    expect(operation).to_be_visible(timeout=60_000)
    assert_accessible(page)
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.locator("textarea").fill(json.dumps({"site": SITE}))
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text('"standing"', timeout=60_000)
    assert all(address.startswith((server.url, "data:")) for address in addresses)
