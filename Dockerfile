ARG BASE=debian:bookworm-slim
FROM ${BASE}

# g++ and Python's headers are for speed=compiled; EGL and Mesa render MuJoCo with no display.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates python3-venv python3-dev g++ libegl1 libgl1 libgl1-mesa-dri \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/venv/bin:$PATH
COPY docker/constraints.txt /src/
# A layer of its own, because it is most of the image. The default wheel brings the CUDA libraries.
ARG TORCH_INDEX=
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir -c /src/constraints.txt \
        ${TORCH_INDEX:+--no-deps --index-url "$TORCH_INDEX"} torch

COPY pyproject.toml README.md /src/
COPY rlexp /src/rlexp
COPY experiments /src/experiments
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[mujoco,box2d]" \
    && useradd --uid 1000 rlexp \
    && install -d -m 1777 /runs /cache

# Runs go to runs/ under the working folder. The rest lets any --user write its caches.
WORKDIR /
ENV HOME=/tmp USER=rlexp TORCHINDUCTOR_CACHE_DIR=/cache
USER 1000
ENTRYPOINT ["rlexp"]
CMD ["--help"]
