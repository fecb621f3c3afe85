# 64-bit Raspberry Pi, and any other arm64 board: armbench with LiteRT, onnxruntime, Arm NN, OpenVINO, ncnn and MNN.
ARG BASE=debian:bookworm-slim
ARG BUILD_BASE=debian:bookworm-slim

# Wheels need no compiler, so the building machine's own pip installs them, without emulation.
FROM --platform=$BUILDPLATFORM ${BUILD_BASE} AS pip
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip

FROM pip AS build
ARG PIP_CERT
# These need only NumPy. What else they declare, such as torch and OpenVINO's telemetry, is left out.
ARG RUNTIMES="openvino ncnn pnnx MNN"
COPY . /source
RUN target="--no-cache-dir --only-binary=:all: --target /opt/armbench --platform=manylinux2014_aarch64" \
 && target="$target $(seq -f --platform=manylinux_2_%g_aarch64 17 36)" \
 && pip wheel --no-deps --wheel-dir /wheel /source \
 && pip install $target /wheel/*.whl \
 && if [ -n "$RUNTIMES" ]; then pip install $target --no-deps $RUNTIMES; fi

FROM ${BASE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends python3 python3-pyarmnn \
      libarmnn-cpuacc-backend22 libarmnn-cpuref-backend22 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
# Any user may write here, so that `docker run --user` works too.
RUN useradd --create-home --uid 1000 armbench && install -d -m 1777 /work /work/results /cache
COPY --from=build /opt/armbench /opt/armbench
ENV PATH=/opt/armbench/bin:$PATH PYTHONPATH=/opt/armbench ARMBENCH_CACHE=/cache
USER armbench
WORKDIR /work
CMD ["armbench", "doctor"]
