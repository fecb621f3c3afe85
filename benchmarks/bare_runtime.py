"""The peer: a pre-bound loop on a runtime's public API. For each count on standard input, it times that many runs."""

import os
import sys
import time
from pathlib import Path

import numpy as np


def bound_inference(path, threads):
    random = np.random.default_rng(0)
    if path.endswith(".tflite"):
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(path, num_threads=threads)
        interpreter.allocate_tensors()
        (source,) = interpreter.get_input_details()
        interpreter.set_tensor(source["index"], random.random(source["shape"], np.float32))
        return interpreter.invoke
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(path, options)
    binding, (source,), (sink,) = session.io_binding(), session.get_inputs(), session.get_outputs()
    values = [ort.OrtValue.ortvalue_from_numpy(random.random(end.shape, np.float32)) for end in (source, sink)]
    binding.bind_ortvalue_input(source.name, values[0])
    binding.bind_ortvalue_output(sink.name, values[1])
    return lambda keep_alive=values: session.run_with_iobinding(binding)


def wait_for_threads_to_sleep():
    while sum(") R " in path.read_text() for path in Path("/proc/self/task").glob("*/stat")) > 1:
        time.sleep(0.0005)


if __name__ == "__main__":
    infer, clock = bound_inference(sys.argv[1], int(sys.argv[2])), time.perf_counter
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = clock()
            infer()
            times.append(clock() - start)
        wait_for_threads_to_sleep()
        peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        print(sorted(times)[len(times) // 2], sum(times), int(peak) * 1024, flush=True)
