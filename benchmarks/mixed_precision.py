"""armbench's int8 beside the vendors', on trained models: what each keeps, and its time over f32's."""

import json
import shlex
import sys
import time
from pathlib import Path

from common import HERE, report, scratch_folder

import armbench

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
import real_models
from data_files import DATA

RUNTIMES = ("litert", "onnxruntime", "openvino", "mnn")
YOLOX = DATA / "modern/yolox_nano.onnx"


def halves_of_coco():
    """One to calibrate on, and one to score."""
    whole = json.loads((DATA / "coco50" / "instances.json").read_text())
    Path("images").symlink_to(DATA / "coco50" / "images")
    for name, remainder in (("even.json", 0), ("odd.json", 1)):
        images = [image for image in whole["images"] if image["id"] % 2 == remainder]
        boxes = [box for box in whole["annotations"] if box["image_id"] % 2 == remainder]
        Path(name).write_text(json.dumps(whole | {"images": images, "annotations": boxes}))


def search_seconds():
    start = time.perf_counter()
    armbench.export(YOLOX, "mixed.onnx", task="detect:yolox", type="int8", calibration="even.json")
    return time.perf_counter() - start


def compare_on(runtime, model, options):
    f32 = shlex.quote(str(model))
    int8 = f"{f32} --type int8 --calibration even.json"
    timing = {"runtime": runtime, "threads": 1, "processes": 3, "no_check": True}
    found = armbench.compare(f32, int8, f"{int8} --quantiser vendor", **timing, **options)
    for quantiser, comparison in zip(("armbench", "vendor"), found.comparisons, strict=True):
        how = {"runtime": runtime, "type": "int8", "calibration": "even.json", "quantiser": quantiser, "no_check": True}
        scored = armbench.evaluate(model, "odd.json", **how, **{"task": "fidelity"} | options)
        cost = f"loses {scored.quality.loss:.1%} by {scored.quality.metric}"
        print(f"{model.stem}, {runtime}, {quantiser}: {cost}, in {comparison.ratio:.2f} times f32's time", flush=True)


def main():
    models = {
        YOLOX: {"task": "detect:yolox"},
        DATA / "modern/ultraface_rfb_320.onnx": {},
        real_models.mediapipe("selfie_segmentation"): {"scale": "1/255", "resize": "stretch"},
    }
    with scratch_folder():
        halves_of_coco()
        first, again = search_seconds(), search_seconds()
        report("exporting YOLOX-nano, with the search", f"{first:.0f} s", first < 180, "< 180 s")
        print(f"    From the cache it took {again:.1f} s.")
        for model, options in models.items():
            for runtime in sys.argv[1:] or RUNTIMES:
                compare_on(runtime, model, options)


if __name__ == "__main__":
    main()
