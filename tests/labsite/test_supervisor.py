import subprocess

from labsite.processes.supervisor import Service, Supervisor


def test_a_service_that_cannot_be_started_is_tried_again(monkeypatch, caplog):
    def no_memory(*arguments, **options):
        supervisor.stopping = "cannot start yet" in caplog.text
        raise OSError(12, "Cannot allocate memory")

    supervisor = Supervisor([Service("worker", ["worker"])], {})
    monkeypatch.setattr(subprocess, "Popen", no_memory)
    supervisor.watch()
    assert caplog.text.count("The worker cannot start yet") == 2
