#include "tile.cl"

// Each output pixel gathers from the input pixels whose scattered kernels reach it. ROWS is 1.
kernel void deconvolution(global const real *restrict x, PANEL_ARGS, OUTPUT_ARGS, int pixels, int out_h, int out_w,
                          int in_h, int in_w, int kernel_h, int kernel_w, int stride_y, int stride_x, int top,
                          int left, int depth, int x_pitch) {
    const int panel = get_global_id(0), pixel = get_global_id(1), column = panel * COLUMNS;
    const int group = get_global_id(2), panels = (columns + COLUMNS - 1) / COLUMNS;
    if (column >= columns || pixel >= pixels || group >= groups) return;

    const int ox = pixel % out_w + left, oy = pixel / out_w % out_h + top, image = pixel / out_w / out_h;
    vec sums[ROWS][VECTORS];
    EACH_VECTOR sums[0][v] = 0.0f;
    for (int ky = oy % stride_y, iy = oy / stride_y; ky < kernel_h && iy >= 0; ky += stride_y, iy--)
        for (int kx = ox % stride_x, ix = ox / stride_x; kx < kernel_w && ix >= 0; kx += stride_x, ix--) {
            if (iy >= in_h || ix >= in_w) continue;
            const Row input[1] = {x + x_offset + group * x_step + ((image * in_h + iy) * in_w + ix) * x_pitch};
            Weights weights = panel_of(w, ((group * panels + panel) * kernel_h + ky) * kernel_w + kx, depth);
            accumulate(sums, input, &weights, 0, depth);
        }
    finish_tile(sums, pixel, first_channel + group * y_step + column, 1, columns - column, OUTPUT);
}
