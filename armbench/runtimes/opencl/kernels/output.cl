#include "functions.cl"

// How a layer with weights ends: y = activate(sum + bias + residual), or with `residual_last`, activate(sum + bias) +
// residual. `bias` and `residual` may be null. A `_pitch` is the distance between pixels, which in a slice of a
// concatenation is more than the channels.
#define OUTPUT_ARGS global real *y, global const real *bias, global const real *residual, int y_offset, int y_pitch, \
    int residual_offset, int residual_pitch, int residual_last, float a, float b
#define OUTPUT y, bias, residual, y_offset, y_pitch, residual_offset, residual_pitch, residual_last, a, b

INLINE void finish(vec sum, int pixel, int channel, int count, OUTPUT_ARGS) {
    const int from = residual_offset + pixel * residual_pitch + channel;
    if (bias) sum += LOAD(bias + channel);
    if (residual && !residual_last) sum += LOAD(residual + from);
    sum = activate(sum, a, b);
    if (residual_last) sum += LOAD(residual + from);
    SCATTER(sum, y + y_offset + pixel * y_pitch + channel, 1, count);
}
