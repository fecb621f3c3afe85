// Reduce the middle axis of (outer, length, inner). Sums go by blocks, so that a long one keeps its precision.

#define BLOCK 256
#define reduce_sum 0
#define reduce_mean 1
#define reduce_prod 2
#define reduce_max 3
#define reduce_min 4
#define reduce_argmax 5
#define reduce_argmin 6
#define IS(name) (OPERATION == reduce_##name)

kernel void reduce(global const float *restrict x, global float *restrict y, int outer, int length, int inner) {
    const int i = get_global_id(0), o = get_global_id(1);
    if (i >= inner || o >= outer) return;

    x += o * length * inner + i;
#if IS(sum) || IS(mean)
    float result = 0.0f;
    for (int start = 0; start < length; start += BLOCK) {
        float sum = 0.0f;
        for (int k = start; k < min(start + BLOCK, length); k++) sum += x[k * inner];
        result += sum;
    }
    if (IS(mean)) result /= length;
#elif IS(prod)
    float result = 1.0f;
    for (int k = 0; k < length; k++) result *= x[k * inner];
#else
    float best = x[0];
    int index = 0;
    for (int k = 1; k < length && best == best; k++) {
        const float v = x[k * inner];
        if (v != v || (IS(max) || IS(argmax) ? v > best : v < best)) best = v, index = k;
    }
    const float result = IS(max) || IS(min) ? best : index;
#endif
    y[o * inner + i] = result;
}
