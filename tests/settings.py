"""The real settings, in a home that is thrown away. Each pytest process has its own."""

import atexit
import os
import secrets
import shutil
import tempfile

from benchmarks.harness import servers

for _name in [name for name in os.environ if name.startswith("SMEARLAB_")]:
    del os.environ[_name]
os.environ["SMEARLAB_HOME"] = tempfile.mkdtemp(prefix="smearlab-tests-")
atexit.register(shutil.rmtree, os.environ["SMEARLAB_HOME"], ignore_errors=True)
# These libraries' threads spin while they wait for each other, and crawl on a busy core.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(_name, "1")
os.environ["SMEARLAB_THREADS"] = "1"
if servers.ON_SERVERS:
    os.environ["DATABASE_URL"] = os.environ["TEST_POSTGRES_URL"]
    os.environ["REDIS_URL"] = servers.new_redis_database(os.environ["TEST_REDIS_URL"])

from labsite.settings import *  # noqa: E402, F403
from labsite.settings import DATABASES, SMEARLAB_HOME  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that tests with threads meet the same locking as production.
    DATABASES["default"]["TEST"] = {"NAME": SMEARLAB_HOME / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_smearlab_{secrets.token_hex(6)}"}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Spares each test client a scan of all static files.
