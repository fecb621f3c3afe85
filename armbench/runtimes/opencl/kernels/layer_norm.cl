#include "lanes.cl"

// Give each row a mean of 0 and a variance of 1, then apply `gain` and `shift`, either of which may be null.
kernel void layer_norm(global const real *restrict x, global real *restrict y, global const real *restrict gain,
                       global const real *restrict shift, int rows, int length, float epsilon) {
    const int row = get_global_id(0);
    if (row >= rows) return;

    x += row * length, y += row * length;
    vec sums = 0.0f, squares = 0.0f;
    for (int k = 0; k < length; k += WIDTH) sums += first_lanes(LOAD(x + k), length - k, 0.0f);
    const float mean = sum_of(sums) / length;
    for (int k = 0; k < length; k += WIDTH) {
        const vec centred = first_lanes(LOAD(x + k) - mean, length - k, 0.0f);
        squares += centred * centred;
    }
    const float scale = 1.0f / sqrt(sum_of(squares) / length + epsilon);
    for (int k = 0; k < length; k += WIDTH) {
        vec v = (LOAD(x + k) - mean) * scale;
        if (gain) v *= LOAD(gain + k);
        if (shift) v += LOAD(shift + k);
        SCATTER(v, y + k, 1, length - k);
    }
}
