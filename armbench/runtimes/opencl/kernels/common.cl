// What every program starts with. The planner defines WIDTH, the floats in a vector, and ACTIVATION.
//
// Feature maps are NHWC. Every buffer ends in spare floats, so a vector may always be loaded whole: lanes past the
// data are computed but never stored. Launches are rounded up to whole work-groups, so every kernel checks its ids.

#pragma OPENCL FP_CONTRACT ON

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define INLINE static inline __attribute__((always_inline))

typedef JOIN(float, WIDTH) vec;
#define LOAD(from) JOIN(vload, WIDTH)(0, from)
#define STORE(v, to) JOIN(vstore, WIDTH)(v, 0, to)

// Unlike fmax and fmin, these keep a NaN in v, so that a broken network does not look sound.
#define AT_LEAST(v, low) ((v) < (low) ? (low) : (v))
#define AT_MOST(v, high) ((v) > (high) ? (high) : (v))

#define unary_clip(v, a, b) AT_MOST(AT_LEAST(v, (vec)(a)), (vec)(b))
#define unary_abs(v, a, b) fabs(v)
#define unary_elu(v, a, b) (v > 0.0f ? v : a * expm1(v))
#define unary_exp(v, a, b) exp(v)
#define unary_gelu(v, a, b) (0.5f * v * erfc(-M_SQRT1_2_F * v))
#define unary_gelu_tanh(v, a, b) (v / (1.0f + exp(-1.5957691f * v * (1.0f + 0.044715f * v * v))))
#define unary_hard_swish(v, a, b) (v * unary_clip(v + 3.0f, 0.0f, 6.0f) / 6.0f)
#define unary_leaky_relu(v, a, b) (v > 0.0f ? v : a * v)
#define unary_log(v, a, b) log(v)
#define unary_logistic(v, a, b) (1.0f / (1.0f + exp(-v)))
#define unary_softplus(v, a, b) (AT_LEAST(v, (vec)(0.0f)) + log1p(exp(-fabs(v))))
#define unary_sqrt(v, a, b) sqrt(v)
#define unary_swish(v, a, b) (v / (1.0f + exp(-v)))
#define unary_tanh(v, a, b) tanh(v)

INLINE vec activate(vec v, float a, float b) { return ACTIVATION(v, a, b); }

// Store the first `count` lanes, `step` floats apart.
INLINE void scatter(vec v, global float *to, int step, int count) {
    if (count >= WIDTH && step == 1) {
        STORE(v, to);
    } else {
        float lanes[WIDTH];
        STORE(v, lanes);
        ROLLED for (int i = 0; i < WIDTH && i < count; i++) to[i * step] = lanes[i];
    }
}

// Load `count` lanes that are `step` floats apart.
INLINE vec gather(global const float *from, int step, int count) {
    if (step == 1) return LOAD(from);
    if (step == 0) return (vec)(*from);
    float lanes[WIDTH];
    UNROLLED for (int i = 0; i < WIDTH; i++) lanes[i] = i < count ? from[i * step] : 0.0f;
    return LOAD(lanes);
}

// How a layer with weights ends: y = activate(sum + bias + residual). `bias` and `residual` may be null. Pixels are
// `channels` apart in the residual and `y_pitch` apart in y, which may be a slice of a concatenation.
#define OUTPUT_ARGS global float *y, global const float *bias, global const float *residual, int y_offset, \
    int y_pitch, int channels, float a, float b

#define FINISH(sum, pixel, channel, count) do { \
    vec value = sum; \
    if (bias) value += LOAD(bias + (channel)); \
    if (residual) value += LOAD(residual + (pixel) * channels + (channel)); \
    scatter(activate(value, a, b), y + y_offset + (pixel) * y_pitch + (channel), 1, count); \
} while (0)
