"""Detectors and datasets of boxes, for tests."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from PIL import Image

from armbench.graph.model import InputSpec, Model
from armbench.options import Options
from armbench.tasks.choosing import with_task

DECODE = """
    xy_raw = Slice(output, i0, i2, i2)  wh_raw = Slice(output, i2, i4, i2)
    object = Slice(output, i4, i5, i2)  classes = Slice(output, i5, i85, i2)
    cell_xy = Add(xy_raw, cells)  xy = Mul(cell_xy, strides)  grown = Exp(wh_raw)  wh = Mul(grown, strides)
    each_score = Mul(object, classes)
"""
SUPPRESS = """
    half_wh = Mul(wh, half)  low = Sub(xy, half_wh)  high = Add(xy, half_wh)  corners = Concat<axis=2>(low, high)
    best = ReduceMax<axes=[2]>(each_score)  is_best = Equal(each_score, best)  mask = Cast<to=1>(is_best)
    only_best = Mul(each_score, mask)  by_class = Transpose<perm=[0,2,1]>(only_best)
    chosen = NonMaxSuppression(corners, by_class, i100, overlap, least)  kept = Gather<axis=1>(chosen, two)
    number = ArgMax<axis=2>(each_score)  real_number = Cast<to=1>(number)
    table = Concat<axis=2>(corners, best, real_number)  rows = Gather<axis=1>(table, kept)
    padded = Concat<axis=1>(rows, blank)  marks = Gather<axis=2>(padded, four)  top, order = TopK<axis=1>(marks, i100)
    flat_order = Reshape(order, i100)  final = Gather<axis=1>(padded, flat_order)
"""
TO_SSD = """
    pixels = Gather<axis=2>(final, yxyx)  out0 = Div(pixels, side)  out1_80 = Gather<axis=2>(final, five)
    whole = Cast<to=7>(out1_80)  out1 = Gather(ids, whole)  out2 = Gather<axis=2>(final, four)
    signs = Sign(out2)  out3 = ReduceSum<keepdims=0>(signs, i1)
"""
LAYOUTS = {
    "v8": (
        "float[1,84,3549] out",
        "both = Concat<axis=2>(xy, wh, each_score) out = Transpose<perm=[0,2,1]>(both)",
    ),
    "v5": ("float[1,3549,85] out", "out = Concat<axis=2>(xy, wh, object, classes)"),
    "end-to-end": ("float[1,100,6] out", f"{SUPPRESS} out = Identity(final)"),
    "ssd": ("float[1,100,4] out0, float[1,100] out1, float[1,100] out2, float[1] out3", SUPPRESS + TO_SSD),
}


def with_layout(yolox, layout, class_ids=range(80)):
    """YOLOX-nano with nodes appended that give another family's outputs, and others that undo its pixels' values."""
    model = onnx.version_converter.convert_version(onnx.load(yolox), 13)
    levels = [(x, y, stride) for stride in (8, 16, 32) for y in range(416 // stride) for x in range(416 // stride)]
    scale, shift = (127.5, 127.5) if layout == "ssd" else (255, 0)
    floats = {"cells": np.array(levels)[:, :2], "strides": np.array(levels)[:, 2:], "half": 0.5, "side": 416}
    floats |= {"overlap": [0.65], "least": [0.001], "blank": np.zeros((1, 100, 6)), "ids": list(class_ids)}
    floats |= {"scale": scale, "shift": shift}
    wholes = {f"i{n}": [n] for n in (0, 1, 2, 4, 5, 85, 100)} | {"two": 2, "four": 4, "five": 5}
    wholes |= {"yxyx": [1, 0, 3, 2], "bgr": [2, 1, 0]}
    outputs, nodes = LAYOUTS[layout]
    start = "scaled = Mul(rgb, scale) levels = Add(scaled, shift) images = Gather<axis=1>(levels, bgr)"
    ends = parser.parse_graph(f"g (float[1,3,416,416] rgb) => ({outputs}) {{ {start} {DECODE} {nodes} }}")
    used = {name for node in ends.node for name in node.input}
    constants = {name: np.array(x, np.float32) for name, x in floats.items()} | {
        n: np.array(x) for n, x in wholes.items()
    }
    weights = [*model.graph.initializer, *(numpy_helper.from_array(x, n) for n, x in constants.items() if n in used)]
    graph = onnx.helper.make_graph(
        [*ends.node[:3], *model.graph.node, *ends.node[3:]], "g", ends.input, ends.output, weights
    )
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=model.opset_import), f"{layout}.onnx")
    return f"{layout}.onnx"


def as_yolo(annotations, folder="yolo"):
    """A COCO set in YOLO's format, without its crowds."""
    coco, folder = json.loads(Path(annotations).read_text()), Path(folder)
    ids = sorted(category["id"] for category in coco["categories"])
    for part in ("images", "labels"):
        (folder / part / "val").mkdir(parents=True)
    for picture in coco["images"]:
        name, across, down = picture["file_name"], picture["width"], picture["height"]
        (folder / "images" / "val" / name).symlink_to(Path(annotations).resolve().parent / "images" / name)
        lines = []
        for one in coco["annotations"]:
            if one["image_id"] == picture["id"] and not one["iscrowd"]:
                x, y, w, h = one["bbox"]
                shares = (x + w / 2) / across, (y + h / 2) / down, w / across, h / down
                lines.append(" ".join([str(ids.index(one["category_id"])), *(f"{share:.6f}" for share in shares)]))
        (folder / "labels" / "val" / name).with_suffix(".txt").write_text("\n".join(lines))
    names = [category["name"] for category in sorted(coco["categories"], key=lambda category: category["id"])]
    (folder / "data.yaml").write_text(
        "val: images/val\nnames:\n" + "".join(f"  {n}: {x}\n" for n, x in enumerate(names))
    )
    return folder / "data.yaml"


def write_coco(objects, categories=((1, "ant"), (5, "bee")), size=(80, 40), path="instances.json"):
    """`objects` has a list for each picture, of (category, left, top, width, height) and perhaps a crowd's flag."""
    Path("images").mkdir(exist_ok=True)
    document = {"images": [], "annotations": [], "categories": [{"id": n, "name": name} for n, name in categories]}
    for number, boxes in enumerate(objects):
        Image.new("RGB", size, (number % 256, 9, 200)).save(f"images/{number}.png")
        document["images"].append({"id": number + 1, "file_name": f"{number}.png", "width": size[0], "height": size[1]})
        for category, *box in boxes:
            about = {"id": len(document["annotations"]) + 1, "image_id": number + 1, "category_id": category}
            document["annotations"].append(about | {"bbox": box[:4], "area": box[2] * box[3], "iscrowd": sum(box[4:])})
    Path(path).write_text(json.dumps(document))
    return path


def task_named(name, side=64, batch=1, **options):
    """For a model that has only an input, whose outputs a test then makes up."""
    return with_task(Model("m", {"x": InputSpec((batch, 3, side, side))}), Options(task=name, **options))[1]


def steady_model(output, path="steady.onnx", side=64):
    """It gives this output, whatever its picture."""
    shape = ",".join(map(str, output.shape))
    nodes = "mean = ReduceMean<keepdims=0>(x) nothing = Mul(mean, zero) y = Add(nothing, answer)"
    text = f"g (float[1,3,{side},{side}] x) => (float[{shape}] y) <float zero = {{0}}> {{ {nodes} }}"
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    model.graph.initializer.append(numpy_helper.from_array(output.astype(np.float32), "answer"))
    onnx.save(model, path)
    return path


def model_by_picture(outputs, path="by_picture.onnx", side=64, **metadata):
    """It gives picture N of `write_coco` the row N of each output. The metadata is Ultralytics'."""
    ends = ", ".join(f"float[1,{','.join(map(str, x.shape[1:]))}] y{n}" for n, x in enumerate(outputs))
    constants = f"int64[1] flat = {{-1}}, int64[1] middle = {{{side * (side + 1) // 2}}}, float white = {{255}}"
    nodes = "all = Reshape(x, flat) red = Gather(all, middle) level = Mul(red, white) whole = Round(level) "
    nodes += "number = Cast<to=7>(whole) " + " ".join(f"y{n} = Gather(rows{n}, number)" for n in range(len(outputs)))
    text = f"g (float[1,3,{side},{side}] x) => ({ends}) <{constants}> {{ {nodes} }}"
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x.astype("f4"), f"rows{n}") for n, x in enumerate(outputs))
    if metadata:
        onnx.helper.set_model_props(model, {"author": "Ultralytics"} | {n: str(x) for n, x in metadata.items()})
    onnx.save(model, path)
    return path


def v8_output(*boxes, classes=2):
    """For an input of 64 pixels. Each box is (class, score, centre x, centre y, width, height)."""
    output = np.zeros((1, 4 + classes, 84), np.float32)
    output[0, :4] = 8
    for place, (number, score, *box) in enumerate(boxes):
        output[0, :4, place], output[0, 4 + number, place] = box, score
    return output
