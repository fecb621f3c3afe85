"""The parts of Caffe's protobuf messages that armbench reads, declared at run time."""

from __future__ import annotations

from functools import cache
from typing import Any

from armbench.support.errors import require

_ENUMS = {
    "Phase": "TRAIN TEST",
    "ShareMode": "STRICT PERMISSIVE",
    "Engine": "DEFAULT CAFFE CUDNN",
    "PoolMethod": "MAX AVE STOCHASTIC",
    "RoundMode": "CEIL FLOOR",
    "NormRegion": "ACROSS_CHANNELS WITHIN_CHANNEL",
    "EltwiseOp": "PROD SUM MAX",
    "VarianceNorm": "FAN_IN FAN_OUT AVERAGE",
    "V1Type": """NONE ACCURACY BNLL CONCAT CONVOLUTION DATA DROPOUT EUCLIDEAN_LOSS FLATTEN HDF5_DATA HDF5_OUTPUT IM2COL
        IMAGE_DATA INFOGAIN_LOSS INNER_PRODUCT LRN MULTINOMIAL_LOGISTIC_LOSS POOLING RELU SIGMOID SOFTMAX SOFTMAX_LOSS
        SPLIT TANH WINDOW_DATA ELTWISE POWER SIGMOID_CROSS_ENTROPY_LOSS HINGE_LOSS MEMORY_DATA ARGMAX THRESHOLD
        DUMMY_DATA SLICE MVN ABSVAL SILENCE CONTRASTIVE_LOSS EXP DECONVOLUTION""",
}

# Each field is "number name type", then its default if it has one. A * marks a repeated field.
# Multipliers are floats in Caffe. Only their text is read, and as doubles 0.1 stays 0.1.
_MESSAGES = {
    "Net": """1 name string, 2 layers V1Layer*, 3 input string*, 4 input_dim int32*, 5 force_backward bool,
        6 state State, 7 debug_info bool, 8 input_shape Shape*, 100 layer Layer*""",
    "Shape": "1 dim int64*",
    "Blob": """1 num int32, 2 channels int32, 3 height int32, 4 width int32, 5 data float*, 7 shape Shape,
        8 double_data double*""",
    "PackedBlob": "5 data bytes, 8 double_data bytes",
    "State": "1 phase Phase TEST, 2 level int32, 3 stage string*",
    "Rule": "1 phase Phase, 2 min_level int32, 3 max_level int32, 4 stage string*, 5 not_stage string*",
    "Param": "1 name string, 2 share_mode ShareMode, 3 lr_mult double, 4 decay_mult double",
    "Filler": """1 type string, 2 value float, 3 min float, 4 max float, 5 mean float, 6 std float, 7 sparse int32,
        8 variance_norm VarianceNorm""",
    "Layer": """1 name string, 2 type string, 3 bottom string*, 4 top string*, 5 loss_weight float*, 6 param Param*,
        7 blobs Blob*, 8 include Rule*, 9 exclude Rule*, 10 phase Phase, 11 propagate_down bool*,
        104 concat_param Concat, 106 convolution_param Convolution, 108 dropout_param Dropout,
        110 eltwise_param Eltwise, 117 inner_product_param InnerProduct, 118 lrn_param LRN, 121 pooling_param Pooling,
        122 power_param Power, 123 relu_param ReLU, 124 sigmoid_param EngineOnly, 125 softmax_param Softmax,
        126 slice_param Slice, 127 tanh_param EngineOnly, 131 prelu_param PReLU, 133 reshape_param Reshape,
        135 flatten_param Flatten, 139 batch_norm_param BatchNorm, 140 elu_param ELU, 142 scale_param Scale,
        143 input_param Input, 202 permute_param Permute""",
    "V1Layer": """1 layer V0Layer, 2 bottom string*, 3 top string*, 4 name string, 5 type V1Type, 6 blobs Blob*,
        7 blobs_lr double*, 8 weight_decay double*, 32 include Rule*, 33 exclude Rule*, 35 loss_weight float*,
        1001 param string*, 1002 blob_share_mode ShareMode*, 9 concat_param Concat, 10 convolution_param Convolution,
        12 dropout_param Dropout, 17 inner_product_param InnerProduct, 18 lrn_param LRN, 19 pooling_param Pooling,
        21 power_param Power, 24 eltwise_param Eltwise, 30 relu_param ReLU, 31 slice_param Slice,
        37 tanh_param EngineOnly, 38 sigmoid_param EngineOnly, 39 softmax_param Softmax""",
    "V0Layer": "1 name string",
    "BatchNorm": "1 use_global_stats bool true, 2 moving_average_fraction float, 3 eps float 1e-5",
    "Concat": "1 concat_dim uint32, 2 axis int32 1",
    "Convolution": """1 num_output uint32, 2 bias_term bool true, 3 pad uint32*, 4 kernel_size uint32*,
        5 group uint32 1, 6 stride uint32*, 7 weight_filler Filler, 8 bias_filler Filler, 9 pad_h uint32,
        10 pad_w uint32, 11 kernel_h uint32, 12 kernel_w uint32, 13 stride_h uint32, 14 stride_w uint32,
        15 engine Engine, 16 axis int32 1, 17 force_nd_im2col bool, 18 dilation uint32*""",
    "Dropout": "1 dropout_ratio float",
    "Eltwise": "1 operation EltwiseOp SUM, 2 coeff float*, 3 stable_prod_grad bool",
    "ELU": "1 alpha float 1",
    "EngineOnly": "1 engine Engine",
    "Flatten": "1 axis int32 1, 2 end_axis int32 -1",
    "InnerProduct": """1 num_output uint32, 2 bias_term bool true, 3 weight_filler Filler, 4 bias_filler Filler,
        5 axis int32 1, 6 transpose bool""",
    "Input": "1 shape Shape*",
    "LRN": """1 local_size uint32 5, 2 alpha float 1, 3 beta float 0.75, 4 norm_region NormRegion, 5 k float 1,
        6 engine Engine""",
    "Permute": "1 order uint32*",
    "Pooling": """1 pool PoolMethod, 2 kernel_size uint32, 3 stride uint32, 4 pad uint32, 5 kernel_h uint32,
        6 kernel_w uint32, 7 stride_h uint32, 8 stride_w uint32, 9 pad_h uint32, 10 pad_w uint32, 11 engine Engine,
        12 global_pooling bool, 13 round_mode RoundMode""",
    "Power": "1 power float 1, 2 scale float 1, 3 shift float",
    "PReLU": "1 filler Filler, 2 channel_shared bool",
    "ReLU": "1 negative_slope float, 2 engine Engine",
    "Reshape": "1 shape Shape, 2 axis int32, 3 num_axes int32 -1",
    "Scale": "1 axis int32 1, 2 num_axes int32 1, 3 filler Filler, 4 bias_term bool, 5 bias_filler Filler",
    "Slice": "1 slice_dim uint32, 2 slice_point uint32*, 3 axis int32 1",
    "Softmax": "1 engine Engine, 2 axis int32 1",
}


def protobuf(module: str) -> Any:
    return require(f"google.protobuf.{module}", "protobuf", "Reading Caffe's files")


def new_message(name: str) -> Any:
    return protobuf("message_factory").GetMessageClass(_pool().FindMessageTypeByName(name))()


def enum_name(enum: str, number: int) -> str:
    return _ENUMS[enum].split()[number]


@cache
def _pool() -> Any:
    descriptors = protobuf("descriptor_pb2")
    file, kinds = descriptors.FileDescriptorProto(name="caffe.proto"), descriptors.FieldDescriptorProto
    for name, values in _ENUMS.items():
        # Enum values share their parent's scope, and two enums have a MAX.
        enum = file.message_type.add(name=name).enum_type.add(name="Value")
        for number, value in enumerate(values.split()):
            enum.value.add(name=value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for entry in fields.split(","):
            number_text, field_name, spelled, *default = entry.split()
            kind, repeated = spelled.rstrip("*"), spelled.endswith("*")
            field = message.field.add(name=field_name, number=int(number_text))
            field.label = kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL
            if kind in _ENUMS:
                field.type, field.type_name = kinds.TYPE_ENUM, f".{kind}.Value"
            elif kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
                field.options.packed = repeated and kind != "string"
            if default:
                field.default_value = default[0]
    pool = protobuf("descriptor_pool").DescriptorPool()
    pool.Add(file)
    return pool
