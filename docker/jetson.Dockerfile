# Jetson. BASE is NVIDIA's L4T image with CUDA, cuDNN and TensorRT, of the board's own JetPack release.
ARG BASE
ARG BUILD_BASE=debian:bookworm-slim
# The base's Python: 3.12 in JetPack 7, 3.10 in JetPack 6, and 3.8 in JetPack 5, which can run only the worker.
ARG L4T_PYTHON=3.10

FROM --platform=$BUILDPLATFORM ${BUILD_BASE} AS pip
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip

FROM pip AS build
ARG PIP_CERT
ARG L4T_PYTHON
# What pip needs to fetch JetPack's onnxruntime-gpu: the wheel's address, and `numpy<2` if that build needs it.
ARG ONNXRUNTIME_GPU
# These need only NumPy. What else they declare, such as torch and OpenVINO's telemetry, is left out.
ARG RUNTIMES="openvino ncnn pnnx MNN"
COPY . /source
# A wheel may need any glibc up to that of the Ubuntu which has this Python.
# The wheels are chosen together. Then PyPI's onnxruntime is dropped, since it would overwrite the GPU build's files.
RUN target="--only-binary=:all: --python-version=$L4T_PYTHON --platform=linux_aarch64 --platform=manylinux2014_aarch64" \
 && glibc=$(case $L4T_PYTHON in 3.8) echo 31 ;; 3.10 | 3.11) echo 35 ;; *) echo 39 ;; esac) \
 && target="$target $(seq -f --platform=manylinux_2_%g_aarch64 17 $glibc)" \
 && mkdir /wheels && if [ "$L4T_PYTHON" != 3.8 ]; then pip wheel --no-deps --wheel-dir /wheels /source; fi \
 && pip download $target --dest /wheels $(find /wheels -name 'armbench-*') ${ONNXRUNTIME_GPU:?name the wheel} \
 && if [ -n "$(find /wheels -name 'onnxruntime_gpu-*')" ]; then rm -f /wheels/onnxruntime-*; fi \
 && pip install $target --no-deps --no-compile --target /opt/armbench /wheels/*.whl $RUNTIMES

FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
ARG L4T_PYTHON
RUN python3 --version | grep -F " $L4T_PYTHON." || { echo "Set L4T_PYTHON to match $(python3 --version)" >&2; exit 1; }
# The GPU's device files belong to the video and render groups. The second's number differs from board to board, so
# `docker run --group-add` has to give it. Any user may write here, so that `docker run --user` works too.
RUN useradd --create-home --groups video armbench && install -d -m 1777 /work /work/results /cache
COPY --from=build /opt/armbench /opt/armbench
ENV PATH=/opt/armbench/bin:$PATH PYTHONPATH=/opt/armbench PYTHONPYCACHEPREFIX=/cache/bytecode ARMBENCH_CACHE=/cache
USER armbench
WORKDIR /work
CMD ["armbench", "doctor"]
