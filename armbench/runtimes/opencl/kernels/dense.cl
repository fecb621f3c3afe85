// A dense layer at a small batch, where reading the weights is all the work: ROWS of their rows, (out, in), at once.

#define EACH_ROW UNROLLED for (int r = 0; r < ROWS; r++)

kernel void dense(global const float *restrict x, global const float *restrict w, OUTPUT_ARGS, int samples,
                  int first_channel, int outputs, int depth) {
    const int sample = get_global_id(0), first = get_global_id(1) * ROWS;
    if (sample >= samples || first >= outputs) return;

    global const float *rows[ROWS];
    vec sums[ROWS];
    EACH_ROW rows[r] = w + AT_MOST(first + r, outputs - 1) * depth, sums[r] = 0.0f;
    x += sample * depth;
    size_t k = 0;
    for (; k + WIDTH <= depth; k += WIDTH) {
        const vec input = LOAD(x + k);
        EACH_ROW sums[r] += input * LOAD(rows[r] + k);
    }
    float lanes[ROWS][WIDTH];
    EACH_ROW STORE(sums[r], lanes[r]);
    ROLLED for (int r = 0; r < ROWS && first + r < outputs; r++) {
        float total = 0.0f;
        UNROLLED for (int i = 0; i < WIDTH; i++) total += lanes[r][i];
        ROLLED for (int i = k; i < depth; i++) total += x[i] * w[(first + r) * depth + i];
        FINISH((vec)(total), sample, first_channel + first + r, 1);
    }
}
