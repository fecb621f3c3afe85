#include "lanes.cl"
#include "output.cl"

// A dense layer at a small batch, where reading the weights is all the work: ROWS of their rows, (out, in), at once.

#define EACH_ROW UNROLLED for (int r = 0; r < ROWS; r++)

kernel void dense(global const real *restrict x, global const real *restrict w, OUTPUT_ARGS, int samples,
                  int first_channel, int outputs, int depth, int x_offset, int x_pitch) {
    const int sample = get_global_id(0), first = get_global_id(1) * ROWS;
    if (sample >= samples || first >= outputs) return;

    global const real *rows[ROWS];
    vec sums[ROWS];
    EACH_ROW rows[r] = w + AT_MOST(first + r, outputs - 1) * depth, sums[r] = 0.0f;
    x += x_offset + sample * x_pitch;
    size_t k = 0;
    for (; k + WIDTH <= depth; k += WIDTH) {
        const vec input = LOAD(x + k);
        EACH_ROW sums[r] += input * LOAD(rows[r] + k);
    }
    if (k < depth) EACH_ROW sums[r] += first_lanes(LOAD(x + k) * LOAD(rows[r] + k), depth - k, 0.0f);
    float totals[ROWS];
    EACH_ROW totals[r] = sum_of(sums[r]);
    ROLLED for (int r = 0; r < ROWS && first + r < outputs; r++)
        finish((vec)(totals[r]), sample, first_channel + first + r, 1, OUTPUT);
}
