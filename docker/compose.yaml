# Smearlab for a network of sites. docs/operator/running.md says what to put in .env, beside this file.
name: smearlab

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-smearlab: &smearlab
  <<: *service
  image: smearlab
  pull_policy: never  # It is built here. A registry's image of that name would be a stranger's.
  init: true
  cap_drop: [ALL]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  # All share one home, so that an erasure finds every copy and all see a restore that is under way.
  # With SMEARLAB_S3_URL, `media` stays empty and `bundles` is only a cache.
  volumes:
    - home:/data
    - media:/data/media
    - bundles:/data/bundles
    - ${BACKUP_FOLDER:-backups}:/backups
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgres://smearlab:${POSTGRES_PASSWORD:?Set it in docker/.env}@postgres/smearlab
    REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in docker/.env}@redis/0
    SMEARLAB_SECRET_KEY: ${SMEARLAB_SECRET_KEY:?Set it in docker/.env}
    SMEARLAB_URL: https://${SMEARLAB_DOMAIN:?Set it in docker/.env}
    # No port of the web server is published, so only the proxy can claim an address for a client.
    SMEARLAB_PROXY: "*"
    SMEARLAB_THREADS: ${SMEARLAB_THREADS:-1}
    SMEARLAB_BACKUP_DIR: /backups
    SMEARLAB_ALIVE_FILE: /tmp/alive

# A worker first runs `migrate`, which waits for an upgrade and refuses a half-restored home.
x-worker: &worker
  <<: *smearlab
  stop_grace_period: 30s
  healthcheck:
    test: [CMD-SHELL, 'test -n "$$(find "$$SMEARLAB_ALIVE_FILE" -mmin -2)"']
    interval: 20s
    start_period: 1h  # It waits for an upgrade to end.

services:
  proxy:
    <<: *service
    image: ${CADDY_IMAGE:-caddy:2-alpine}
    environment:
      SMEARLAB_DOMAIN: ${SMEARLAB_DOMAIN}
      SMEARLAB_TLS: ${SMEARLAB_TLS:-internal}
    ports: ["80:80", "443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "./certs:/certs:ro", "proxy:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2080/"]
      interval: 20s

  web:
    <<: *smearlab
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim-bookworm}
    command: [smearlab, serve, --all-interfaces]
    healthcheck:
      test:
        - CMD-SHELL
        - python -c 'import urllib.request as r; r.urlopen("http://127.0.0.1:8000/healthz", timeout=8)'
      interval: 10s
      timeout: 10s
      start_period: 1h  # An upgrade first copies the database, and then migrates it.

  analysis:
    <<: *worker
    command: [sh, -c, smearlab migrate -v0 && exec python -m worker worker --queues analysis]
    scale: ${ANALYSIS_WORKERS:-2}

  explanation:
    <<: *worker
    command: [sh, -c, smearlab migrate -v0 && exec python -m worker worker --queues explanation -c1]
    cpu_shares: 128  # Against 1024: on a busy machine, analysis comes first.

  # It also makes the scheduled backups.
  training:
    <<: *worker
    command: [sh, -c, smearlab migrate -v0 && exec python -m worker worker --queues training -c1]
    cpu_shares: 2

  beat:
    <<: *worker
    container_name: smearlab-beat  # A named container cannot be scaled.
    command: [python, -m, worker, beat]

  postgres:
    <<: *service
    image: ${POSTGRES_IMAGE:-postgres:15-bookworm}
    # By default, an error is logged with its statement and row, which can name a patient.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_USER: smearlab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    shm_size: 256mb
    stop_grace_period: 1m
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, on which the server does not listen while it is first being set up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, smearlab]
      interval: 5s
      start_period: 2m

  # It saves nothing: the database holds the work, and the sweep sends lost jobs again.
  redis:
    <<: *service
    image: ${REDIS_IMAGE:-redis:7-alpine}
    user: redis
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

volumes:
  backups:
  bundles:
  home:
  media:
  postgres:
  proxy:
