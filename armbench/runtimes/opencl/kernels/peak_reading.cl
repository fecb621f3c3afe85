#include "lanes.cl"

// Nothing but reading: `count` vectors for each item, four at a time.
kernel void peak_reading(global const float *restrict x, global float *restrict y, int items, int count, int item_pitch,
                         int pitch) {
    const int item = get_global_id(0);
    if (item >= items) return;

    x += item * item_pitch;
    vec sums[4] = {(vec)(0.0f), (vec)(0.0f), (vec)(0.0f), (vec)(0.0f)};
    ROLLED for (int k = 0; k < count; k += 4)
        UNROLLED for (int i = 0; i < 4; i++) sums[i] += load_float(x + (k + i) * pitch);
    if (sum_of(sums[0] + sums[1] + sums[2] + sums[3]) < 0.0f) *y = 1.0f;  // Never, but the compiler cannot know.
}
