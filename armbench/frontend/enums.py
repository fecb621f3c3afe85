"""ACL's enumerations. Upper-case aliases are the spellings of 2018."""

from enum import Enum, auto


class Target(Enum):
    UNSPECIFIED = None
    NEON = "neon"
    CL = OPENCL = CLVK = "cl"


class ConvolutionMethod(Enum):
    Default = DEFAULT = "default"
    GEMM = "gemm"
    Direct = DIRECT = "direct"
    Winograd = WINOGRAD = "winograd"


class DepthwiseConvolutionMethod(Enum):
    Default = DEFAULT = "default"
    GEMV = "gemv"
    Optimized3x3 = OPTIMIZED_3x3 = "optimized3x3"


class FastMathHint(Enum):
    Enabled = ENABLED = True
    Disabled = DISABLED = False


class DataType(Enum):
    """The value is the model's default for `--type`."""

    F32 = "f32"
    F16 = "f16"
    QASYMM8 = QASYMM8_SIGNED = "int8"
    S32 = U32 = "int32"  # only for ArgMinMaxLayer's indices


class DataLayout(Enum):
    UNKNOWN = auto()
    NCHW = auto()
    NHWC = auto()


class DataLayoutDimension(Enum):
    """The value is the axis in (N, C, H, W)."""

    BATCHES = 0
    CHANNEL = 1
    HEIGHT = 2
    WIDTH = 3


class DimensionRoundingType(Enum):
    FLOOR = auto()
    CEIL = auto()


class PoolingType(Enum):
    MAX = auto()
    AVG = auto()
    L2 = auto()


class NormType(Enum):
    CROSS_MAP = auto()
    IN_MAP_1D = auto()
    IN_MAP_2D = auto()


class ActivationFunction(Enum):
    LOGISTIC = auto()
    TANH = auto()
    RELU = auto()
    BOUNDED_RELU = auto()
    LU_BOUNDED_RELU = auto()
    LEAKY_RELU = auto()
    SOFT_RELU = auto()
    ELU = auto()
    ABS = auto()
    SQUARE = auto()
    SQRT = auto()
    LINEAR = auto()
    IDENTITY = auto()
    HARD_SWISH = auto()
    SWISH = auto()
    GELU = auto()


class EltwiseOperation(Enum):
    Add = ADD = "add"
    Sub = SUB = "sub"
    Mul = MUL = "mul"
    Div = "div"
    Max = "max"
    Min = "min"


class BranchMergeMethod(Enum):
    DEPTH_CONCATENATE = auto()
    ADD = auto()


class InterpolationPolicy(Enum):
    NEAREST_NEIGHBOR = auto()
    BILINEAR = auto()
    AREA = auto()


class ReductionOperation(Enum):
    ARG_IDX_MAX = "argmax"
    ARG_IDX_MIN = "argmin"
    MEAN_SUM = "mean"
    PROD = "prod"
    SUM_SQUARE = "sum_square"
    SUM = "sum"
    MIN = "min"
    MAX = "max"


class CLTunerMode(Enum):
    EXHAUSTIVE = auto()
    NORMAL = auto()
    RAPID = auto()


Activation = ActivationFunction
TargetHint = Target
ConvolutionMethodHint = ConvolutionMethod
