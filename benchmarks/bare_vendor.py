"""The peer of runtime_overhead.py: one thread of f32, on a runtime's own API and with nothing of armbench's.

For each count on standard input, it prints the median of that many runs.
"""

import statistics
import sys
import time

import numpy as np
from bare_runtime import bound_inference

PICTURE = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)


def openvino(path):
    sys.modules["openvino_telemetry"] = None
    import openvino

    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    request.get_input_tensor(0).data[...] = PICTURE
    return lambda: request.infer(share_outputs=True)


def mnn(path):
    import MNN

    manager = MNN.nn.create_runtime_manager(({"backend": 0, "numThread": 1, "precision": 1},))
    net = MNN.nn.load_module_from_file(path, [], [], runtime_manager=manager, shape_mutable=False)
    inputs = [MNN.expr.const(PICTURE, PICTURE.shape, MNN.expr.NCHW, MNN.expr.float)]
    return lambda keep_alive=manager: net.forward(inputs)


def ncnn(path):
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = 1, False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    assert not (net.load_param(path) or net.load_model(path.rpartition(".")[0] + ".bin"))
    (source,), (sink,) = net.input_names(), net.output_names()
    picture, answer = ncnn.Mat(PICTURE, batch_index=0).clone(), ncnn.Mat()

    def infer():
        with net.create_extractor() as extractor:
            extractor.input(source, picture)
            assert not extractor.extract(sink, answer)

    return infer


def executorch(path):
    from executorch.extension.pybindings import _C

    _C._unsafe_reset_threadpool(1)
    program = _C._load_program(path)
    method = program.load_method("forward")

    def infer(keep_alive=program):
        method.set_inputs([PICTURE])
        method.execute()

    return infer


if __name__ == "__main__":
    runtime, path = sys.argv[1:]
    infer = globals()[runtime](path) if runtime in globals() else bound_inference(path, 1)
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            infer()
            times.append(time.perf_counter() - start)
        print("median", statistics.median(times), flush=True)
