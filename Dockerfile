ARG BASE=debian:bookworm-slim
FROM ${BASE}

# g++ and Python's headers are for speed=compiled; EGL and Mesa render MuJoCo with no display.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates python3-venv python3-dev g++ libegl1 libgl1 libgl1-mesa-dri \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/venv/bin:$PATH
# A layer of its own, because it is most of the image. The wheel brings the CUDA libraries.
RUN python3 -m venv /opt/venv && pip install --no-cache-dir torch==2.13.0

COPY pyproject.toml README.md /src/
COPY rlexp /src/rlexp
COPY experiments /src/experiments
RUN pip install --no-cache-dir "/src[mujoco]" \
    && useradd --uid 1000 rlexp \
    && install -d -o rlexp /runs

# Runs go to runs/ under the working folder. The rest lets any --user write its caches.
WORKDIR /
ENV HOME=/tmp USER=rlexp
USER rlexp
ENTRYPOINT ["rlexp"]
CMD ["--help"]
