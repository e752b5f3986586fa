# Trains on an NVIDIA GPU. Add it with: docker compose -f compose.yaml -f compose.gpu.yaml ...
services:
  training:
    image: smearlab-gpu
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim-bookworm}
        TORCH: cu130
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
