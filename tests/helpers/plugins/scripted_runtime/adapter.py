import os
import time

import onnxruntime

from armbench.worker.adapter import Adapter, Facts

VERSION = os.environ.get("SCRIPTED_VERSION", "1")


class Model(Adapter):
    def __init__(self, path, settings):
        asked = settings.options.get(f"{settings.type}-ms") or settings.options.get("ms", "1")
        script = (os.environ.get("SCRIPTED_MS") or asked).split("/")
        self.seconds = float(script[min(settings.threads, len(script)) - 1]) / 1000
        self.session = onnxruntime.InferenceSession(path)
        self.now = time.perf_counter()
        time.perf_counter = lambda: self.now

    def set_inputs(self, arrays):
        names = [output.name for output in self.session.get_outputs()]
        self.answers = dict(zip(names, self.session.run(names, arrays)))

    def infer(self):
        if os.environ.get("SCRIPTED_FAULT"):
            raise RuntimeError(os.environ["SCRIPTED_FAULT"])
        self.now += self.seconds

    def outputs(self):
        return self.answers

    def describe(self):
        return Facts(kernels="scripted", precision="f32")
