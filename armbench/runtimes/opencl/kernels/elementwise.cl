#include "functions.cl"
#include "views.cl"

// y = activate(OPERATION(p, q)), on floats that are stored as Y, P and Q. It also does every copy of floats.

#define binary_first(p, q) p
#define binary_add(p, q) p + q
#define binary_sub(p, q) p - q
#define binary_mul(p, q) p * q
#define binary_div(p, q) p / q
#define binary_mod(p, q) modulo(p, q)
#define binary_max(p, q) ((q > p) | (q != q)) ? q : p
#define binary_min(p, q) ((q < p) | (q != q)) ? q : p
#define binary_pow(p, q) pow(p, q)
#define binary_prelu(p, q) p > 0.0f ? p : p * q

INLINE vec modulo(vec p, vec q) {
    const vec rest = fmod(p, q);
    return ((rest != 0.0f) & ((rest < 0.0f) != (q < 0.0f))) ? rest + q : rest;
}

kernel void elementwise(global Y *y, global const P *p, global const Q *q, int8 y_steps, int8 p_steps, int8 q_steps,
                        int y_offset, int p_offset, int q_offset, WALK_ARGS, float a, float b) {
    if (IS_OUTSIDE) return;

    const int8 place = place_of(sizes);
    y += y_offset + distance_to(place, y_steps);
    p += p_offset + distance_to(place, p_steps);
    q += q_offset + distance_to(place, q_steps);
    EACH_STEP(WIDTH) {
        const int count = sizes.s0 - i;
        const vec left = JOIN(gather_, P)(AT(p), p_steps.s0, count);
        const vec right = JOIN(gather_, Q)(AT(q), q_steps.s0, count);
        const vec result = OPERATION(left, right);
        JOIN(scatter_, Y)(activate(result, a, b), AT(y), y_steps.s0, count);
    }
}
