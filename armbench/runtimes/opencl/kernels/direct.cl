#include "tile.cl"

#define EACH_TAP \
    ROLLED for (int plane = 0; plane < planes; plane++) \
        ROLLED for (int dy = 0; dy < kernel_h * dilation_y; dy += dilation_y) \
            ROLLED for (int dx = 0; dx < kernel_w * dilation_x; dx += run * dilation_x)
#define TAP (plane * plane_pitch + dy * row_pitch + dx * pixel_pitch)

// A convolution that reads its windows in place, and `zeros` in place of the padding. A window is `planes` by kernel_h
// by kernel_w taps of `depth` numbers: one plane of whole pixels, or a plane for each channel of a model's input.
// `run` taps of a row lie side by side. Distances (`_pitch`) are in numbers.
// A CPU has a shorter way for a tile that meets no padding. A GPU's items move in step, and would take both ways.
kernel void direct(global const real *restrict x, global const real *restrict zeros, PANEL_ARGS, OUTPUT_ARGS,
                   int pixels, int out_h, int out_w, int in_h, int in_w, int kernel_h, int kernel_w, int stride_y,
                   int stride_x, int dilation_y, int dilation_x, int top, int left, int image_pitch, int plane_pitch,
                   int row_pitch, int pixel_pitch, int planes, int run, int depth, int is_padded) {
    const int panel = get_global_id(0), pixel = get_global_id(1) * ROWS, group = get_global_id(2);
    const int column = panel * COLUMNS, panels = (columns + COLUMNS - 1) / COLUMNS;
    if (column >= columns || pixel >= pixels || group >= groups) return;

    vec sums[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR sums[r][v] = 0.0f;
    x += x_offset + group * x_step;
    Weights weights = panel_of(w, group * panels + panel, planes * kernel_h * kernel_w * depth);
    Row inputs[ROWS];
    int ox = pixel % out_w, oy = pixel / out_w % out_h, image = pixel / out_w / out_h;
    const int y0 = oy * stride_y - top, x0 = ox * stride_x - left;
    const bool is_inside = y0 >= 0 && y0 + (kernel_h - 1) * dilation_y < in_h && ox + ROWS <= out_w &&
                           x0 >= 0 && x0 + (ROWS - 1) * stride_x + (kernel_w - 1) * dilation_x < in_w;
    if (ON_CPU ? is_inside : false) {
        EACH_ROW inputs[r] = x + image * image_pitch + y0 * row_pitch + (x0 + r * stride_x) * pixel_pitch;
        EACH_TAP accumulate(sums, inputs, &weights, TAP, run * depth);
    } else {
        int starts[ROWS], tops[ROWS], lefts[ROWS];
        EACH_ROW {
            tops[r] = oy * stride_y - top, lefts[r] = ox * stride_x - left;
            starts[r] = image * image_pitch + tops[r] * row_pitch + lefts[r] * pixel_pitch;
            if (pixel + r + 1 < pixels && ++ox == out_w) {
                ox = 0;
                if (++oy == out_h) oy = 0, image++;
            }
        }
        if (is_padded) run = 1;
        EACH_TAP {
            EACH_ROW {
                const bool exists = ((uint)(tops[r] + dy) < in_h) & ((uint)(lefts[r] + dx) < in_w);
                inputs[r] = exists ? x + (starts[r] + TAP) : zeros;
            }
            accumulate(sums, inputs, &weights, 0, run * depth);
        }
    }
    finish_tile(sums, pixel, first_channel + group * y_step + column, pixels - pixel, columns - column, OUTPUT);
}
