from django.apps import AppConfig


class XaiConfig(AppConfig):
    name = "xai"

    def ready(self) -> None:
        from diagnosis import signals
        from xai import jobs

        signals.field_analysed.connect(jobs.plan_ahead)
        signals.result_signed.connect(jobs.call_off)
