import pytest

from worker.app import QUEUES

pytestmark = pytest.mark.needs("docker-compose")


def test_it_has_no_default_secret_or_name(compose, dot_env):
    for missing in dot_env:
        with pytest.raises(ValueError, match=f"{missing} is missing a value"):
            compose(dot_env | {missing: ""})


def test_every_service_is_checked_and_only_the_proxy_is_exposed(compose, dot_env):
    services = compose(dot_env)
    assert [name for name, service in services.items() if "healthcheck" not in service] == []
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


def test_every_queue_has_its_workers(compose, dot_env):
    services = compose(dot_env | {"ANALYSIS_WORKERS": 5})
    for queue in QUEUES:
        assert f"--queues {queue}" in " ".join(services[queue]["command"])
    assert services["analysis"]["scale"] == 5


def test_only_training_takes_the_gpu(compose, dot_env):
    services = compose(dot_env, "compose.gpu.yaml")
    assert [name for name, service in services.items() if service.get("deploy")] == ["training"]
