from django.urls import URLPattern, URLResolver, include, path

from diagnosis.review.views import bench, queue

of_reading = [
    path("", bench.page, name="bench"),
    path("done/", bench.done, name="bench-done"),
    path("leave/", bench.leave, name="bench-leave"),
]

of_site: list[URLPattern | URLResolver] = [
    path("queue/", queue.page, name="queue"),
    path("queue/next/", queue.take_next, name="queue-next"),
    path("slides/<int:pk>/open/", queue.open_slide, name="slide-open"),
    path("queue/readings/<int:pk>/", include(of_reading)),
]

urlpatterns = [path("sites/<str:code>/", include(of_site))]
