#include "functions.cl"
#include "lanes.cl"

// Softmax along each row.
kernel void softmax(global const real *restrict x, global real *restrict y, int rows, int length) {
    const int row = get_global_id(0), last = (length - 1) / WIDTH * WIDTH;
    if (row >= rows) return;

    x += row * length, y += row * length;
    const vec end = first_lanes(LOAD(x + last), length - last, -INFINITY);
    vec peaks = end;
    for (int k = 0; k < last; k += WIDTH) peaks = AT_LEAST(peaks, LOAD(x + k));
    const float largest = largest_of(peaks);
    const vec end_powers = exponential(end - largest);
    vec sums = end_powers;
    for (int k = 0; k < last; k += WIDTH) {
        const vec powers = exponential(LOAD(x + k) - largest);
        STORE(powers, y + k);
        sums += powers;
    }
    const float scale = 1.0f / sum_of(sums);
    for (int k = 0; k < last; k += WIDTH) STORE(LOAD(y + k) * scale, y + k);
    SCATTER(end_powers * scale, y + last, 1, length - last);
}
