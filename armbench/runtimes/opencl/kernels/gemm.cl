#include "tile.cl"

// Matrix products: a 1x1 convolution, the second half of the GEMM method, and the middle of Winograd's.
kernel void gemm(global const float *restrict x, PANEL_ARGS, OUTPUT_ARGS, int rows, int depth, int x_pitch,
                 int first_pixel) {
    const int panel = get_global_id(0), row = get_global_id(1) * ROWS, group = get_global_id(2);
    const int column = panel * COLUMNS, panels = (columns + COLUMNS - 1) / COLUMNS;
    if (column >= columns || row >= rows || group >= groups) return;

    int starts[ROWS];
    vec sums[ROWS][VECTORS];
    EACH_ROW starts[r] = AT_MOST(row + r, rows - 1) * x_pitch;
    EACH_ROW EACH_VECTOR sums[r][v] = 0.0f;
    Weights weights = panel_of(w, group * panels + panel, depth);
    accumulate(sums, x + x_offset + group * x_step, starts, &weights, depth);
    finish_tile(sums, first_pixel + row, first_channel + group * y_step + column, rows - row, columns - column,
                y, bias, residual, y_offset, y_pitch, channels, a, b);
}
