#include "lanes.cl"

// Nothing but multiply-adds, in enough separate chains that none waits for its last result.

#if HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define NUMBER half
#else
#define NUMBER float
#endif
#define EACH_CHAIN UNROLLED for (int c = 0; c < CHAINS; c++)

kernel void peak_arithmetic(global float *y, int items, int steps, float factor) {
    const int item = get_global_id(0);
    if (item >= items) return;

    // Each lane and each chain starts from a number of its own, or the compiler would work out only one.
    const JOIN(NUMBER, WIDTH) start = JOIN(convert_, JOIN(NUMBER, WIDTH))(load_float(y) + (float)(item & 1));
    JOIN(NUMBER, WIDTH) chains[CHAINS], total = (NUMBER)0;
    EACH_CHAIN chains[c] = start + (NUMBER)(c + 1);
    ROLLED for (int step = 0; step < steps; step += 4)
        UNROLLED for (int i = 0; i < 4; i++) EACH_CHAIN chains[c] = chains[c] * (NUMBER)factor + (NUMBER)factor;
    EACH_CHAIN total += chains[c];
    if (sum_of(JOIN(convert_float, WIDTH)(total)) < 0.0f) *y = 1.0f;  // Never, but the compiler cannot know.
}
