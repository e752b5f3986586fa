from django.urls import URLPattern, URLResolver, include, path

from diagnosis.pages import bench, corrections, home, images, queue, results, slides, upload

of_reading = [
    path("", bench.page, name="bench"),
    path("sheet/", bench.sheet, name="bench-sheet"),
    path("actions/", bench.act, name="bench-act"),
    path("lease/", bench.renew, name="bench-lease"),
    path("sign/", bench.sign, name="bench-sign"),
    path("preliminary/", bench.send_preliminary, name="bench-preliminary"),
    path("leave/", bench.leave, name="bench-leave"),
]

of_slide = [
    path("", slides.detail, name="slide"),
    path("open/", queue.open_slide, name="slide-open"),
    path("details/", slides.edit, name="slide-edit"),
    path("amend/", corrections.amend, name="slide-amend"),
    path("keep-result/", corrections.call_off, name="slide-call-off"),
    path("move/", corrections.move_slide, name="slide-move"),
    path("withdraw/", corrections.withdraw, name="slide-withdraw"),
]

of_field = [
    path("photo.jpg", images.photo, name="field-photo"),
    path("preview.jpg", images.preview, name="field-preview"),
    path("tiles.jpg", images.tiles, name="field-tiles"),
    path("retry/", corrections.retry, name="field-retry"),
    path("move/", corrections.move_field, name="field-move"),
]

of_site: list[URLPattern | URLResolver] = [
    path("queue/", queue.page, name="queue"),
    path("queue/next/", queue.take_next, name="queue-next"),
    path("queue/readings/<int:pk>/", include(of_reading)),
    path("upload/", upload.page, name="upload"),
    path("upload/field/", upload.receive, name="upload-field"),
    path("upload/progress/", upload.progress, name="upload-progress"),
    path("slides/", slides.index, name="slides"),
    path("slides/<int:pk>/", include(of_slide)),
    path("slides/fields/<int:pk>/", include(of_field)),
    path("slides/results/<int:pk>/", results.detail, name="result"),
    path("slides/results/<int:pk>/cells/<int:index>.jpg", images.example, name="result-example"),
]

urlpatterns = [
    path("", home.page, name="home"),
    path("demo/", home.load_demo, name="load-demo"),
    path("sites/<str:code>/", include(of_site)),
]
