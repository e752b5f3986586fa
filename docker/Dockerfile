ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM $PYTHON_IMAGE AS build

# Which build of torch to take: cpu, or one for CUDA, such as cu130. `none` gives the plain install.
ARG TORCH=cpu
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 VIRTUAL_ENV=/opt/smearlab
RUN pip install --no-cache-dir "uv>=0.9,<1" && uv venv $VIRTUAL_ENV

# The dependencies first, so that they are not fetched again when only the code has changed.
WORKDIR /source
COPY pyproject.toml requirements.lock ./
RUN uv pip install --constraints requirements.lock --requirements pyproject.toml --extra hub \
    $([ "$TORCH" = none ] || echo --extra learn --torch-backend "$TORCH")
COPY . .
RUN uv pip install --no-deps .


FROM $PYTHON_IMAGE

# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home smearlab \
    && install --directory --owner smearlab --group smearlab --mode 700 \
        /data /data/media /data/bundles /backups
COPY --from=build /opt/smearlab /opt/smearlab
ENV PATH=/opt/smearlab/bin:$PATH PYTHONUNBUFFERED=1 SMEARLAB_HOME=/data
USER 10001
WORKDIR /home/smearlab
EXPOSE 8000
CMD ["smearlab", "up", "--lan"]
