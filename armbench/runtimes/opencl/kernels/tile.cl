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

#define MULTIPLY_ADD(input) { \
    vec weights[VECTORS]; \
    EACH_VECTOR weights[v] = *w->next++; \
    FETCH(w->ahead += w->stride); \
    EACH_ROW { \
        const float value = input; \
        EACH_VECTOR sums[r][v] += value * weights[v]; \
    } \
}

// Where a work-item reads its weights, and where it fetches ahead. A CPU runs a work-group's items one after another,
// and would stall on the first to need each panel. So each item fetches its share of the next work-group's.
typedef struct { global const vec *next; size_t ahead, stride; } Weights;

INLINE Weights panel_of(global const vec *w, int panel, int depth) {
    const uint stride = (COLUMNS * sizeof(float) - 1) / (uint)get_local_size(1) + 1;
    const Weights weights = {
        w + panel * depth * VECTORS,
        (size_t)w + ((panel + get_local_size(0)) * COLUMNS * sizeof(float) + get_local_id(1) * stride) * depth,
        stride};
    return weights;
}

// Add the products of `depth` inputs from each row.
INLINE void accumulate(vec sums[ROWS][VECTORS], global const float *x, const int starts[ROWS], Weights *w, int depth) {
    global const float *rows[ROWS];
    EACH_ROW rows[r] = x + starts[r];
    size_t k = 0;
#if !ON_CPU  // A GPU pays for each load, whatever its width; a CPU broadcasts from memory for nothing.
    for (; k + 4 <= depth; k += 4) {
        float4 inputs[ROWS];
        EACH_ROW inputs[r] = vload4(0, rows[r] + k);
        MULTIPLY_ADD(inputs[r].x) MULTIPLY_ADD(inputs[r].y) MULTIPLY_ADD(inputs[r].z) MULTIPLY_ADD(inputs[r].w)
    }
#endif
    ROLLED for (; k < depth; k++) MULTIPLY_ADD(rows[r][k])
}

// Finish a tile that starts at `pixel` and `channel`, of which only `rows` by `columns` may exist.
INLINE void finish_tile(vec sums[ROWS][VECTORS], int pixel, int channel, int rows, int columns, OUTPUT_ARGS) {
    if (rows >= ROWS && columns >= COLUMNS) {
        if (bias) EACH_VECTOR {
            const vec shift = LOAD(bias + channel + v * WIDTH);
            EACH_ROW sums[r][v] += shift;
        }
        if (residual) EACH_ROW {
            global const float *from = residual + (pixel + r) * channels + channel;
            EACH_VECTOR sums[r][v] += LOAD(from + v * WIDTH);
        }
        EACH_ROW {
            global float *to = y + y_offset + (pixel + r) * y_pitch + channel;
            EACH_VECTOR STORE(activate(sums[r][v], a, b), to + v * WIDTH);
        }
        return;
    }
    // Loops over a copy keep the edges' code small, and `sums` in registers.
    vec copy[ROWS][VECTORS];
    EACH_ROW EACH_VECTOR copy[r][v] = sums[r][v];
    ROLLED for (int r = 0; r < ROWS && r < rows; r++)
        ROLLED for (int v = 0; v < VECTORS && v * WIDTH < columns; v++)
            FINISH(copy[r][v], pixel + r, channel + v * WIDTH, columns - v * WIDTH);
}

// Where a launch's packed weights belong: `groups` matrices of `columns` outputs each. Group g reads from
// x_offset + g * x_step, and writes from channel first_channel + g * y_step.
#define PANEL_ARGS global const vec *restrict w, int groups, int columns, int first_channel, int x_offset, \
    int x_step, int y_step
