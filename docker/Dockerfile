# This image holds buildctl. Compilers and SDKs are not in it, since they are mounted.
#   docker build -f docker/Dockerfile -t buildctl .
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS system
USER root
# certificates.pem has the authorities that apt and pip trust. The brackets let it be absent.
COPY docker/system.sh docker/certificate[s].pem /setup/
RUN sh /setup/system.sh

FROM system
# `build --docker` brings a folder of wheels, so that no index address or password of the user's
# enters the image.
COPY docker/requirements.txt wheel[s] /wheels/
ARG PIP_NO_INDEX=0
RUN if [ -f /setup/certificates.pem ]; then export PIP_CERT=/setup/certificates.pem; fi \
 && python3 -m venv /opt/buildctl-image \
 && /opt/buildctl-image/bin/python -m pip install --quiet --no-cache-dir --no-compile --no-deps \
      --only-binary=:all: --require-hashes --find-links=/wheels \
      --requirement=/wheels/requirements.txt \
 && /opt/buildctl-image/bin/python -m compileall -qq -j0 /opt/buildctl-image/lib \
 && rm -rf /setup /wheels /opt/buildctl-image/app

ENV BUILDCTL_HOME=/store HOME=/tmp
WORKDIR /project
ENTRYPOINT ["/usr/local/bin/buildctl"]
COPY docker /opt/buildctl-image/app/docker
COPY toolchains /opt/buildctl-image/app/toolchains
COPY recipes /opt/buildctl-image/app/recipes
COPY pyproject.toml /opt/buildctl-image/app/
COPY buildctl /opt/buildctl-image/app/buildctl
RUN sh /opt/buildctl-image/app/docker/install.sh
