#include "tile.cl"

// A convolution that reads its windows in place, from an input that already has its padding.
// A window is taps_y by taps_x runs of `depth` floats. Distances (`_pitch`) are in floats.
kernel void direct(global const float *restrict x, PANEL_ARGS, OUTPUT_ARGS, int pixels, int out_h, int out_w,
                   int image_pitch, int row_pitch, int pixel_pitch, int taps_y, int taps_x, int tap_y_pitch,
                   int tap_x_pitch, int depth) {
    const int panel = get_global_id(0), pixel = get_global_id(1) * ROWS, group = get_global_id(2);
    const int column = panel * COLUMNS, panels = (columns + COLUMNS - 1) / COLUMNS;
    if (column >= columns || pixel >= pixels || group >= groups) return;

    int starts[ROWS];
    int ox = pixel % out_w, oy = pixel / out_w % out_h, image = pixel / out_w / out_h;
    EACH_ROW {
        starts[r] = pixel + r < pixels ? image * image_pitch + oy * row_pitch + ox * pixel_pitch : 0;
        if (++ox == out_w) {
            ox = 0;
            if (++oy == out_h) oy = 0, image++;
        }
    }
    vec sums[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR sums[r][v] = 0.0f;
    x += x_offset + group * x_step;
    Weights weights = panel_of(w, group * panels + panel, taps_y * taps_x * depth);
    ROLLED for (int ky = 0; ky < taps_y; ky++)
        ROLLED for (int kx = 0; kx < taps_x; kx++)
            accumulate(sums, x + ky * tap_y_pitch + kx * tap_x_pitch, starts, &weights, depth);
    finish_tile(sums, pixel, first_channel + group * y_step + column, pixels - pixel, columns - column,
                y, bias, residual, y_offset, y_pitch, channels, a, b);
}
