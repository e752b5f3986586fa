from django.apps import AppConfig


class XaiConfig(AppConfig):
    name = "xai"

    def ready(self) -> None:
        from diagnosis import signals
        from labsite import frame
        from xai import jobs

        frame.add_fragment("bench-head", "xai/bench_head.html")
        frame.add_fragment("bench-button", "xai/bench_button.html")
        frame.add_fragment("bench-keys", "xai/bench_keys.html")
        frame.add_fragment("bench-panels", "xai/bench.html")
        signals.field_analysed.connect(jobs.plan_ahead)
        signals.result_stands.connect(jobs.call_off)
