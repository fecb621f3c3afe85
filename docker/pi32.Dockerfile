# 32-bit Raspberry Pi OS. Only the worker runs here, on tflite-runtime or ncnn: another machine drives it.
ARG BASE=debian:bookworm-slim
ARG BUILD_BASE=debian:bookworm-slim

FROM --platform=$BUILDPLATFORM ${BUILD_BASE} AS pip
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip

FROM pip AS build
ARG PIP_CERT
RUN pip install --no-cache-dir --no-deps --target /opt/armbench $(seq -f --platform=manylinux_2_%g_armv7l 17 36) \
      tflite-runtime==2.14.0 ncnn

FROM ${BASE}
# PyPI has no 32-bit Arm wheel of NumPy. Debian's is a NumPy 1, which tflite-runtime needs.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends python3 python3-numpy \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
# Any user may write here, so that `docker run --user` works too.
RUN useradd --create-home --uid 1000 armbench && install -d -m 1777 /work /cache
COPY --from=build /opt/armbench /opt/armbench
ENV PYTHONPATH=/opt/armbench ARMBENCH_CACHE=/cache
USER armbench
WORKDIR /work
CMD ["python3"]
