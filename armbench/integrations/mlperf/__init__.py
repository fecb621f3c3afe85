"""MLPerf Inference: LoadGen's tests, the submission tree, and the summaries that LoadGen writes."""

LOADGEN_MODULE = "mlperf_loadgen"
# There is no Arm wheel, so pip compiles the source package.
LOADGEN_INSTALL = "sudo apt install g++ python3-dev && pip install mlcommons-loadgen"
