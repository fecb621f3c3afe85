#include "integers.cl"

// Reduce the middle axis of (outer, length, inner). Sums go by blocks, so that a long one keeps its precision.
// The input is stored as X and the output as Y, and arithmetic is in NUMBER.

#define BLOCK 256
#define reduce_sum 0
#define reduce_mean 1
#define reduce_prod 2
#define reduce_max 3
#define reduce_min 4
#define reduce_argmax 5
#define reduce_argmin 6
#define IS(name) (OPERATION == reduce_##name)
#define IS_NAN(v) ((v) != (v))  // Unlike isnan, it takes integers too.
#define AT(k) JOIN(get_, X)(x + (k) * inner)

kernel void reduce(global const X *restrict x, global Y *restrict y, int outer, int length, int inner) {
    const int i = get_global_id(0), o = get_global_id(1);
    if (i >= inner || o >= outer) return;

    x += o * length * inner + i;
#if IS(sum) || IS(mean)
    NUMBER result = 0;
    for (int start = 0; start < length; start += BLOCK) {
        NUMBER sum = 0;
        for (int k = start; k < min(start + BLOCK, length); k++) sum += AT(k);
        result += sum;
    }
    if (IS(mean)) result /= length;
#elif IS(prod)
    NUMBER result = 1;
    for (int k = 0; k < length; k++) result *= AT(k);
#else
    NUMBER best = AT(0);
    int index = 0;
    for (int k = 1; k < length && !IS_NAN(best); k++) {
        const NUMBER v = AT(k);
        if (IS_NAN(v) || (IS(max) || IS(argmax) ? v > best : v < best)) best = v, index = k;
    }
    const NUMBER result = IS(max) || IS(min) ? best : index;
#endif
    JOIN(put_, Y)(result, y + o * inner + i);
}
