#include "tile.cl"

// Matrix products: of two tensors, of a 1x1 convolution, and within the GEMM method and Winograd's.
kernel void gemm(global const real *restrict x, PANEL_ARGS, OUTPUT_ARGS, int rows, int depth, int x_pitch,
                 int first_pixel) {
    const int panel = get_global_id(0), row = get_global_id(1) * ROWS, group = get_global_id(2);
    const int column = panel * COLUMNS, panels = (columns + COLUMNS - 1) / COLUMNS;
    if (column >= columns || row >= rows || group >= groups) return;

    Row inputs[ROWS];
    vec sums[ROWS][VECTORS];
    EACH_ROW inputs[r] = x + x_offset + group * x_step + AT_MOST(row + r, rows - 1) * x_pitch;
    EACH_ROW EACH_VECTOR sums[r][v] = 0.0f;
    Weights weights = panel_of(w, group * panels + panel, depth);
    accumulate(sums, inputs, &weights, 0, depth);
    finish_tile(sums, first_pixel + row, first_channel + group * y_step + column, rows - row, columns - column, OUTPUT);
}
