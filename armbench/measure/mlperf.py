"""`mlperf`: one LoadGen test, beside the runtime in a worker."""

# There is no Arm wheel, so pip compiles the source package.
LOADGEN_INSTALL = "sudo apt install g++ python3-dev && pip install mlcommons-loadgen"
