"""Settings, all taken from the environment: docs/operator/running.md lists them.

Importing this module touches nothing on disk, so commands that work on files alone need no home.
"""

import gc
import os
from pathlib import Path
from typing import Any

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy

from labsite import __version__, home, private_files, storage_settings

# At the default of 700, collecting garbage takes a quarter of each process's start.
gc.set_threshold(10_000)
django_stubs_ext.monkeypatch()
env = environ.Env()

# --- This installation

SMEARLAB_HOME = Path(env.str("SMEARLAB_HOME", "") or "~/.smearlab").expanduser().resolve()
SMEARLAB_BUNDLE: str = env.str("SMEARLAB_BUNDLE", "")
SMEARLAB_WORKERS: int = env.int("SMEARLAB_WORKERS", 1)
_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
SMEARLAB_THREADS: int = env.int("SMEARLAB_THREADS", 0) or max(1, _cores // max(1, SMEARLAB_WORKERS))
SMEARLAB_EXPLAIN_AHEAD: int = env.int("SMEARLAB_EXPLAIN_AHEAD", 24)
# Where scheduled backups go. Without it, the database alone is backed up into the home.
SMEARLAB_BACKUP_DIR: str = env.str("SMEARLAB_BACKUP_DIR", "")
SMEARLAB_BACKUP_HOURS: int = env.int("SMEARLAB_BACKUP_HOURS", 24)
SMEARLAB_BACKUP_KEEP: int = env.int("SMEARLAB_BACKUP_KEEP", 14)
SMEARLAB_METRICS_TOKEN: str = env.str("SMEARLAB_METRICS_TOKEN", "")
# A file that a worker or the scheduler keeps touching, for its container's health check.
SMEARLAB_ALIVE_FILE: str = env.str("SMEARLAB_ALIVE_FILE", "")
# One image of 80 MB, and room for the form around it.
SMEARLAB_MAX_BODY_BYTES = 81 * 2**20
# The public address, when a proxy serves Smearlab.
SMEARLAB_URL: str = env.str("SMEARLAB_URL", "").rstrip("/")
SMEARLAB_PROXY: str = env.str("SMEARLAB_PROXY", "127.0.0.1")
# `up --lan` sets this for its web server, while that serves HTTPS itself.
SMEARLAB_HTTPS_PORT: int = env.int("SMEARLAB_HTTPS_PORT", 0)

_public = env.url("SMEARLAB_URL", "")
if SMEARLAB_URL and (_public.scheme not in ("http", "https") or _public.path.strip("/")):
    raise ImproperlyConfigured("SMEARLAB_URL must look like https://lab.example.org, with no path.")
_https = _public.scheme == "https"

DEBUG = env.bool("SMEARLAB_DEBUG", False)
SECRET_KEY = env.str("SMEARLAB_SECRET_KEY", "") or lazy(home.secret_key, str)(SMEARLAB_HOME)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("SMEARLAB_HOSTS", default=[])]
if SMEARLAB_URL:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [SMEARLAB_URL]

# --- Django

INSTALLED_APPS = [
    "labsite",
    "diagnosis",
    "diagnosis.analysis",
    "diagnosis.api",
    "diagnosis.capture",
    "diagnosis.datasets",
    "diagnosis.guide",
    "diagnosis.history",
    "diagnosis.intake",
    "diagnosis.patients",
    "diagnosis.quality",
    "diagnosis.referrals",
    "diagnosis.reporting",
    "diagnosis.results",
    "diagnosis.review",
    "xai",
    "continual",
    "worker.backups",
    "worker.monitoring",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "csp",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "labsite.static_files.VersionedFilesMiddleware",
    "labsite.https.middleware.require_https",
    "csp.middleware.CSPMiddleware",
    "labsite.disk_space.name_a_full_disk",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "labsite.oversize.refuse_oversized_bodies",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "labsite.middleware.extend_active_sign_in",
    "labsite.middleware.keep_pages_out_of_caches",
    "labsite.middleware.SignInRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "labsite.urls"
WSGI_APPLICATION = "labsite.wsgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "labsite.frame.page_frame",
            ],
        },
    }
]
FORM_RENDERER = "labsite.frame.FormRenderer"
# Messages may name a patient, so they stay out of cookies.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

LANGUAGE_CODE = env.str("SMEARLAB_LANGUAGE", "en")
LANGUAGES = [("en", "English"), ("fr", "Français")]
LOCALE_PATHS = [Path(__file__).with_name("locale")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
TIME_ZONE = "UTC"
USE_TZ = True

# --- Data

_database: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": SMEARLAB_HOME / "smearlab.sqlite3",
}
if env.str("DATABASE_URL", ""):
    _database = env.db_url("DATABASE_URL")
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["OPTIONS"] = {
        # A writer waits its turn at BEGIN, where a deferred one would fail halfway through.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # FULL, so that a commit which was acknowledged survives a power cut.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
DATABASES = {"default": {**_database, "CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}

# No URL maps to this folder: every image goes through a view that checks who asks.
MEDIA_ROOT = SMEARLAB_HOME / "media"
SMEARLAB_S3_URL: str = env.str("SMEARLAB_S3_URL", "")
STORAGES = storage_settings.storages(env.ENVIRON)
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "diagnosis.intake.spooling.NamelessFileHandler",
]
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = private_files.FOLDER_MODE

# Served straight from each package, so there is nothing to collect or build.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0

# --- Jobs

CELERY_BROKER_URL: str = env.str("REDIS_URL", "") or "filesystem://localhost"
if CELERY_BROKER_URL == "filesystem://localhost":
    CELERY_BROKER_TRANSPORT = "labsite.processes.folder_broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"folder": str(SMEARLAB_HOME / "queue")}
else:
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "socket_timeout": 10}
CELERY_TASK_DEFAULT_QUEUE = "analysis"
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_ROUTES = {
    "worker.back_up_*": {"queue": "training"},
    "worker.delete_old_photos": {"queue": "training"},
    "worker.explain_*": {"queue": "explanation"},
    "worker.train_*": {"queue": "training"},
}

# --- Signing in

AUTH_USER_MODEL = "labsite.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
SESSION_COOKIE_AGE = 60 * env.int("SMEARLAB_IDLE_MINUTES", 30)

# By name and address together: a lab shares one address, and a stranger must not lock a name out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "labsite.accounts.authentication.throttled_name"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "labsite/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

# --- Browser protections

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:", "blob:"],
        "media-src": ["'self'", "blob:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
SESSION_COOKIE_NAME = "smearlab_session"
CSRF_COOKIE_NAME = "smearlab_csrf"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
SECURE_HSTS_INCLUDE_SUBDOMAINS = _https
# HSTS preload takes months to undo, so it is for the owner of the domain to ask for.
SILENCED_SYSTEM_CHECKS = ["security.W021"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
SECURE_CROSS_ORIGIN_OPENER_POLICY = "same-origin" if _https else None  # Void over plain HTTP.
SECURE_REDIRECT_EXEMPT = [r"^healthz$"]

# --- API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "labsite.accounts.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "diagnosis.api.conventions.OneFormat",
    "DEFAULT_FILTER_BACKENDS": ["diagnosis.api.inputs.StrictFilters"],
    "DEFAULT_PAGINATION_CLASS": "diagnosis.api.conventions.Pages",
    "DEFAULT_SCHEMA_CLASS": "diagnosis.api.schema.Described",
    "DEFAULT_THROTTLE_CLASSES": ["diagnosis.api.conventions.DeviceThrottle"],
    "DEFAULT_THROTTLE_RATES": {"device": f"{env.int('SMEARLAB_API_RATE', 3000)}/minute"},
    "EXCEPTION_HANDLER": "diagnosis.api.errors.answer",
    # An error may quote input that is not valid Unicode.
    "UNICODE_JSON": False,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Smearlab API",
    "VERSION": __version__,
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "DESCRIPTION": "Send a device token as `Authorization: Bearer TOKEN`.",
    "TAGS": [
        {"name": name} for name in ("fields", "slides", "patients", "queue", "reviews", "results")
    ],
    "SCHEMA_PATH_PREFIX": "/api/v1",
    # Choices stay beside their field, where fields of one name would have to share them.
    "POSTPROCESSING_HOOKS": [],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}

# --- Logs

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacting": {"()": "labsite.logs.RedactingFormatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "redacting"}},
    "root": {"handlers": ["console"], "level": env.str("SMEARLAB_LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
