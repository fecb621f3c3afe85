#include "output.cl"

// A tile of a matrix product, held in registers: ROWS pixels by VECTORS vectors of output channels.
// Weights are packed in panels of COLUMNS output channels, in the order in which they are read.

#define COLUMNS (VECTORS * WIDTH)
#define EACH_ROW UNROLLED for (int r = 0; r < ROWS; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < VECTORS; v++)

#if ON_CPU && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FETCH(address) __builtin_prefetch((const void *)(address), 0, 2)  // PoCL's prefetch() does nothing.
#else
#define FETCH(address)
#endif

// Where a work-item reads its weights, and where it fetches ahead. A CPU runs a work-group's items one after another,
// and would stall on the first to need each panel. So each item fetches its share of the next work-group's.
typedef struct { global const real *next; size_t ahead, stride; } Weights;
typedef global const real *Row;

INLINE Weights panel_of(global const real *w, int panel, int depth) {
    const uint stride = (COLUMNS * sizeof(real) - 1) / (uint)get_local_size(1) + 1;
    const Weights weights = {
        w + panel * depth * COLUMNS,
        (size_t)w + ((panel + get_local_size(0)) * COLUMNS * sizeof(real) + get_local_id(1) * stride) * depth,
        stride};
    return weights;
}

#define MULTIPLY_ADD(type, load, sums, input) { \
    type weights[VECTORS]; \
    EACH_VECTOR weights[v] = load(w->next + v * WIDTH); \
    w->next += COLUMNS; \
    FETCH(w->ahead += w->stride); \
    EACH_ROW EACH_VECTOR sums[r][v] += input * weights[v]; \
}
#define FOUR_MULTIPLY_ADDS(type, load, sums, inputs) \
    MULTIPLY_ADD(type, load, sums, inputs.x) MULTIPLY_ADD(type, load, sums, inputs.y) \
    MULTIPLY_ADD(type, load, sums, inputs.z) MULTIPLY_ADD(type, load, sums, inputs.w)

INLINE void add_in_float(vec sums[ROWS][VECTORS], const Row rows[ROWS], Weights *w, size_t k, size_t end) {
    // A GPU pays for each load, whatever its width; a CPU broadcasts a float from memory for nothing.
    if (ON_CPU ? sizeof(real) < sizeof(float) : true)
        for (; k + 4 <= end; k += 4) {
            float4 inputs[ROWS];
            EACH_ROW inputs[r] = JOIN(load_four_, real)(rows[r] + k);
            FOUR_MULTIPLY_ADDS(vec, LOAD, sums, inputs[r])
        }
    ROLLED for (; k < end; k++) MULTIPLY_ADD(vec, LOAD, sums, GET(rows[r] + k))
}

#if HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define RUN 32  // Terms that are summed in half precision, before they join the tile's floats.
#define LOAD_HALVES(from) JOIN(vload, WIDTH)(0, from)
typedef JOIN(half, WIDTH) halves;

// False, with nothing added, if a product or a sum overflows.
INLINE bool added_in_half(vec sums[ROWS][VECTORS], const Row rows[ROWS], Weights *w, size_t k, size_t end) {
    halves parts[ROWS][VECTORS], total = (half)0;
    EACH_ROW EACH_VECTOR parts[r][v] = (half)0;
    for (; k + 4 <= end; k += 4) {
        half4 inputs[ROWS];
        EACH_ROW inputs[r] = vload4(0, rows[r] + k);
        FOUR_MULTIPLY_ADDS(halves, LOAD_HALVES, parts, inputs[r])
    }
    ROLLED for (; k < end; k++) MULTIPLY_ADD(halves, LOAD_HALVES, parts, rows[r][k])
    EACH_ROW EACH_VECTOR total += parts[r][v];
    if (!all(isfinite(total))) return false;
    EACH_ROW EACH_VECTOR sums[r][v] += JOIN(convert_float, WIDTH)(parts[r][v]);
    return true;
}
#endif

// Add the products of `depth` inputs from each row, from its input `first` on.
INLINE void accumulate(vec sums[ROWS][VECTORS], const Row rows[ROWS], Weights *w, size_t first, int depth) {
#if HALF_PRODUCTS
    ROLLED for (size_t k = first; k < first + depth; k += RUN) {
        Weights again = *w;
        const size_t end = AT_MOST(k + RUN, first + depth);
        if (!added_in_half(sums, rows, w, k, end)) add_in_float(sums, rows, &again, k, end);
    }
#else
    add_in_float(sums, rows, w, first, first + depth);
#endif
}

INLINE void add_residual(vec sums[ROWS][VECTORS], global const real *from, int pitch) {
    EACH_ROW EACH_VECTOR sums[r][v] += LOAD(from + r * pitch + v * WIDTH);
}

// Finish a tile that starts at `pixel` and `channel`, of which only `rows` by `columns` may exist.
INLINE void finish_tile(vec sums[ROWS][VECTORS], int pixel, int channel, int rows, int columns, OUTPUT_ARGS) {
    if (rows >= ROWS && columns >= COLUMNS) {
        const int from = residual_offset + pixel * residual_pitch + channel;
        if (bias) EACH_VECTOR {
            const vec shift = LOAD(bias + channel + v * WIDTH);
            EACH_ROW sums[r][v] += shift;
        }
        if (residual && !residual_last) add_residual(sums, residual + from, residual_pitch);
        EACH_ROW EACH_VECTOR sums[r][v] = activate(sums[r][v], a, b);
        if (residual_last) add_residual(sums, residual + from, residual_pitch);
        EACH_ROW {
            global real *to = y + y_offset + (pixel + r) * y_pitch + channel;
            EACH_VECTOR STORE(sums[r][v], to + v * WIDTH);
        }
        return;
    }
    // Loops over a copy keep the edges' code small, and `sums` in registers.
    vec copy[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR copy[r][v] = sums[r][v];
    ROLLED for (int r = 0; r < ROWS && r < rows; r++)
        ROLLED for (int v = 0; v < VECTORS && v * WIDTH < columns; v++)
            finish(copy[r][v], pixel + r, channel + v * WIDTH, columns - v * WIDTH, OUTPUT);
}

// Where a launch's packed weights belong: `groups` matrices of `columns` outputs each. Group g reads from
// x_offset + g * x_step, and writes from channel first_channel + g * y_step.
#define PANEL_ARGS global const real *restrict w, int groups, int columns, int first_channel, int x_offset, \
    int x_step, int y_step
