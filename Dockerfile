# PostgreSQL's official image, with gpugraph and gpugraph-subscribe. See docs/installation.md.
#
#   docker build -t gpugraph .
#   docker build -t gpugraph:cuda --target cuda .

# Any Debian image that has PostgreSQL, sets PG_MAJOR, and whose apt offers that version's headers.
ARG BASE=docker.io/library/postgres:18-trixie
# Only its /usr/local/cuda is used. The engine links CUDA statically, and needs just the host's driver.
ARG CUDA_TOOLKIT=docker.io/nvidia/cuda:13.0.1-devel-ubuntu24.04

FROM ${BASE} AS build-cpu
RUN apt-get update && apt-get install -y --no-install-recommends \
      build-essential libtbb-dev libthrust-dev "postgresql-server-dev-$PG_MAJOR"
WORKDIR /src
COPY . .
ENV PG_CONFIG=/usr/lib/postgresql/$PG_MAJOR/bin/pg_config
RUN make -j"$(nproc)" deb WITH_CUDA=no

FROM ${CUDA_TOOLKIT} AS toolkit

FROM build-cpu AS build-cuda
COPY --from=toolkit /usr/local/cuda/ /usr/local/cuda/
ARG CUDA_ARCH="75 80 90"
RUN make -j"$(nproc)" deb WITH_CUDA=yes CUDA_UNITS=yes RELEASE_CUDA_ARCH="$CUDA_ARCH"

FROM ${BASE} AS runtime
RUN --mount=from=build-cpu,source=/src/dist,target=/packages \
    apt-get update && apt-get install -y --no-install-recommends /packages/*.deb python3-psycopg \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /docker-entrypoint-initdb.d \
    && echo 'CREATE EXTENSION gpugraph;' >/docker-entrypoint-initdb.d/10-gpugraph.sql

FROM runtime AS cuda
RUN --mount=from=build-cuda,source=/src/dist,target=/packages dpkg -i /packages/*-cuda_*.deb
# These have NVIDIA's container runtime mount the driver.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

# The last stage is the default.
FROM runtime AS cpu
