#define VECTORS 1
#include "tile.cl"
#include "taps.cl"

// A work-item makes `span` channels of ROWS pixels, a vector at a time.
kernel void depthwise(global const real *restrict x, global const real *restrict taps, OUTPUT_ARGS, TAP_ARGS,
                      int span) {
    const int first = get_global_id(0) * span, ox = get_global_id(1) * ROWS, line = get_global_id(2);
    if (first >= channels || ox >= out_w || line >= lines) return;

    const Windows at = windows_at(line, ox, TAPS);
    ROLLED for (int channel = first; channel < min(first + span, channels); channel += WIDTH) {
        vec sums[ROWS], tile[ROWS][1];
        sum_taps(sums, x + channel, taps + channel, at, TAPS);
        EACH_ROW tile[r][0] = sums[r];
        finish_tile(tile, line * out_w + ox, channel, out_w - ox, channels - channel, OUTPUT);
    }
}
