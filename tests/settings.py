"""The real settings, in a home that is thrown away. DATABASE_URL runs the tests on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

for _name in [name for name in os.environ if name.startswith("SMEARLAB_")]:
    del os.environ[_name]
os.environ["SMEARLAB_HOME"] = tempfile.mkdtemp(prefix="smearlab-tests-")
atexit.register(shutil.rmtree, os.environ["SMEARLAB_HOME"], ignore_errors=True)

from labsite.settings import *  # noqa: E402, F403
from labsite.settings import DATABASES, SMEARLAB_HOME  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that tests with threads meet the same locking as production.
    DATABASES["default"]["TEST"] = {"NAME": SMEARLAB_HOME / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Spares each test client a scan of all static files.
