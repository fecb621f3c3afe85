// The functions that ACTIVATION may name.

#define unary_clip(v, a, b) AT_MOST(AT_LEAST(v, (vec)(a)), (vec)(b))

// e to the v, within 2e-7 of itself from -87 to 88, and 0 or infinity beyond. A GPU has an instruction for it. A CPU's
// driver calls a library, and would have to save all of a tile's registers first.
INLINE vec exponential(vec v) {
#if ON_CPU
    const float rounder = 0x1.8p23f + 127;  // Adding it leaves a whole number, with a float's bias, in the lowest bits.
    const vec x = unary_clip(v, -88.0f, 89.0f), rounded = x * M_LOG2E_F + rounder, n = rounded - rounder;
    const vec r = x - n * 0.693359375f + n * 2.12194440e-4f;  // Less n times log(2), in two parts to keep every bit.
    const vec series = ((((0.00831248984f * r + 0.0418901704f) * r + 0.166671142f) * r + 0.499992311f) * r + 1) * r + 1;
    return series * JOIN(as_float, WIDTH)(JOIN(as_uint, WIDTH)(rounded) << 23);
#else
    return exp(v);
#endif
}

// The normal distribution's tail beyond |v| is e to a polynomial, which was fitted up to 6 and is right to 3e-8.
INLINE vec gelu(vec v) {
    const vec x = AT_MOST(fabs(v), (vec)(6.0f));
    const vec high = (((-1.06745779e-6f * x + 1.70080893e-5f) * x - 8.26500691e-5f) * x - 2.00246199e-4f) * x;
    const vec power = ((((high + 5.02362382e-3f) * x - 0.03646826f) * x - 0.318274826f) * x - 0.797887981f) * x;
    return AT_LEAST(v, (vec)(0.0f)) - 0.5f * x * exponential(power);
}

#define unary_abs(v, a, b) fabs(v)
#define unary_cos(v, a, b) cos(v)
#define unary_elu(v, a, b) (v > 0.0f ? v : a * expm1(v))
#define unary_erf(v, a, b) erf(v)
#define unary_exp(v, a, b) exp(v)
#define unary_floor(v, a, b) floor(v)
#define unary_gelu(v, a, b) gelu(v)
#define unary_gelu_tanh(v, a, b) (v / (1.0f + exponential(-1.5957691f * v * (1.0f + 0.044715f * v * v))))
#define unary_hard_swish(v, a, b) (v * unary_clip(v + 3.0f, 0.0f, 6.0f) / 6.0f)
#define unary_leaky_relu(v, a, b) (v > 0.0f ? v : a * v)
#define unary_log(v, a, b) log(v)
#define unary_logistic(v, a, b) (1.0f / (1.0f + exponential(-v)))
#define unary_round(v, a, b) rint(v)
#define unary_sin(v, a, b) sin(v)
#define unary_softplus(v, a, b) (AT_LEAST(v, (vec)(0.0f)) + log1p(exp(-fabs(v))))
#define unary_sqrt(v, a, b) sqrt(v)
#define unary_swish(v, a, b) (v / (1.0f + exponential(-v)))
#define unary_tanh(v, a, b) tanh(v)

#ifdef ACTIVATION
INLINE vec activate(vec v, float a, float b) { return ACTIVATION(v, a, b); }
#endif
