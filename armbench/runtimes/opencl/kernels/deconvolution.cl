#include "tile.cl"

// Each output pixel gathers from the input pixels whose scattered kernels reach it. ROWS is 1.
kernel void deconvolution(global const float *restrict x, PANEL_ARGS, OUTPUT_ARGS, int pixels, int out_h, int out_w,
                          int in_h, int in_w, int kernel_h, int kernel_w, int stride_y, int stride_x, int top,
                          int left, int depth) {
    const int panel = get_global_id(0), pixel = get_global_id(1), column = panel * COLUMNS;
    if (column >= columns || pixel >= pixels || get_global_id(2) >= groups) return;

    const int ox = pixel % out_w + left, oy = pixel / out_w % out_h + top, image = pixel / out_w / out_h;
    vec sums[ROWS][VECTORS];
    EACH_VECTOR sums[0][v] = 0.0f;
    for (int ky = oy % stride_y, iy = oy / stride_y; ky < kernel_h && iy >= 0; ky += stride_y, iy--)
        for (int kx = ox % stride_x, ix = ox / stride_x; kx < kernel_w && ix >= 0; kx += stride_x, ix--) {
            if (iy >= in_h || ix >= in_w) continue;
            const int start[1] = {((image * in_h + iy) * in_w + ix) * depth};
            Weights weights = panel_of(w, (panel * kernel_h + ky) * kernel_w + kx, depth);
            accumulate(sums, x, start, &weights, depth);
        }
    finish_tile(sums, pixel, first_channel + column, 1, columns - column,
                y, bias, residual, y_offset, y_pitch, channels, a, b);
}
