KEPT = {"exports.SlideSummary": {"figures": "species rejections"}}
