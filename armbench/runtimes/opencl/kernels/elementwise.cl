// y = activate(OPERATION(p, q)) over strided views of up to eight axes, innermost first. It also does every copy.

#define binary_first(p, q) p
#define binary_add(p, q) p + q
#define binary_sub(p, q) p - q
#define binary_mul(p, q) p * q
#define binary_div(p, q) p / q
#define binary_max(p, q) ((q > p) | (q != q)) ? q : p
#define binary_min(p, q) ((q < p) | (q != q)) ? q : p
#define binary_pow(p, q) pow(p, q)
#define binary_prelu(p, q) p > 0.0f ? p : p * q

#define STEP_ALONG(axis) if (rest) { \
    const int index = rest % sizes.axis; \
    rest /= sizes.axis; \
    y_offset += index * y_steps.axis, p_offset += index * p_steps.axis, q_offset += index * q_steps.axis; \
}

kernel void elementwise(global float *y, global const float *p, global const float *q, int8 sizes, int8 y_steps,
                        int8 p_steps, int8 q_steps, int y_offset, int p_offset, int q_offset, int outer, int span,
                        float a, float b) {
    const int first = get_global_id(0) * span, row = get_global_id(1);
    int rest = get_global_id(2);
    if (first >= sizes.s0 || row >= sizes.s1 || rest >= outer) return;

    y_offset += row * y_steps.s1, p_offset += row * p_steps.s1, q_offset += row * q_steps.s1;
    STEP_ALONG(s2) STEP_ALONG(s3) STEP_ALONG(s4) STEP_ALONG(s5) STEP_ALONG(s6) STEP_ALONG(s7)
    ROLLED for (int i = first; i < min(first + span, sizes.s0); i += WIDTH) {
        const int count = sizes.s0 - i;
        const vec left = gather(p + p_offset + i * p_steps.s0, p_steps.s0, count);
        const vec right = gather(q + q_offset + i * q_steps.s0, q_steps.s0, count);
        const vec result = OPERATION(left, right);
        scatter(activate(result, a, b), y + y_offset + i * y_steps.s0, y_steps.s0, count);
    }
}
