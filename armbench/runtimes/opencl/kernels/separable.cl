#include "tile.cl"
#include "taps.cl"

// A depthwise convolution and the 1x1 convolution after it. The first one's results go straight into the second one's
// tile, and never to memory. Each panel works them out again, so this pays where there are few outputs.
kernel void separable(global const real *restrict x, global const real *restrict taps,
                      global const real *restrict tap_bias, float tap_a, float tap_b, TAP_ARGS,
                      global const real *restrict panels, int columns, OUTPUT_ARGS) {
    const int column = get_global_id(0) * COLUMNS, ox = get_global_id(1) * ROWS, line = get_global_id(2);
    if (column >= columns || ox >= out_w || line >= lines) return;

    const Windows at = windows_at(line, ox, TAPS);
    global const real *w = panels + column * channels;
    vec sums[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR sums[r][v] = 0.0f;
    ROLLED for (int channel = 0; channel < channels; channel += WIDTH) {
        vec between[ROWS];
        sum_taps(between, x + channel, taps + channel, at, TAPS);
        const vec shift = tap_bias ? LOAD(tap_bias + channel) : (vec)(0.0f);
        float lanes[ROWS][WIDTH];
        EACH_ROW {
            const vec sum = between[r] + shift;
            store_float(TAP_ACTIVATION(sum, tap_a, tap_b), lanes[r]);
        }
#if ON_CPU  // A CPU broadcasts a lane best from memory, and a GPU must keep the lanes in registers.
        ROLLED for (int k = 0; k < min(channels - channel, WIDTH); k++) {
#else
        UNROLLED for (int k = 0; k < WIDTH; k++) if (channel + k < channels) {
#endif
            vec weights[VECTORS];
            EACH_VECTOR weights[v] = LOAD(w + v * WIDTH);
            EACH_ROW EACH_VECTOR sums[r][v] += lanes[r][k] * weights[v];
            w += COLUMNS;
        }
    }
    finish_tile(sums, line * out_w + ox, column, out_w - ox, columns - column, OUTPUT);
}
