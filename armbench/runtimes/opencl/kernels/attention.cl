#include "functions.cl"

// softmax(scale * q k') v, for heads of DEPTH numbers in q and k, and VALUES in v. The scores never reach memory.
// A work-item has a query in each lane, and passes over the keys, BLOCK at a time. It keeps its sums relative to the
// largest score so far, and rescales them as that grows. Each tensor's `_steps` are for
// (sequence, head, row, number).

#if ON_CPU
#define EACH_NUMBER(count) ROLLED for (size_t i = 0; i < count; i++)
#else  // A GPU must keep the arrays in registers.
#define EACH_NUMBER(count) UNROLLED for (int i = 0; i < count; i++)
#endif
#define EACH_KEY UNROLLED for (int j = 0; j < BLOCK; j++)
#define HEAD(name) (name##_offset + sequence * name##_steps.s0 + head * name##_steps.s1)

kernel void attention(global const real *restrict q, global const real *restrict k, global const real *restrict v,
                      global real *restrict y, int8 q_steps, int8 k_steps, int8 v_steps, int8 y_steps, int q_offset,
                      int k_offset, int v_offset, int y_offset, int sequences, int heads, int queries, int keys,
                      float scale) {
    const int query = get_global_id(0) * WIDTH, head = get_global_id(1), sequence = get_global_id(2);
    if (query >= queries || head >= heads || sequence >= sequences) return;

    q += HEAD(q) + query * q_steps.s2, y += HEAD(y) + query * y_steps.s2, k += HEAD(k), v += HEAD(v);
    vec asked[DEPTH], sums[VALUES], peak = -FLT_MAX, total = 0.0f;
    EACH_NUMBER(DEPTH) asked[i] = scale * GATHER(q + i * q_steps.s3, q_steps.s2, queries - query);
    EACH_NUMBER(VALUES) sums[i] = 0.0f;

    ROLLED for (int key = 0; key < keys; key += BLOCK) {
        global const real *rows[BLOCK];
        vec scores[BLOCK];
        EACH_KEY rows[j] = k + min(key + j, keys - 1) * k_steps.s2, scores[j] = key + j < keys ? 0.0f : -INFINITY;
        EACH_NUMBER(DEPTH) EACH_KEY scores[j] += asked[i] * GET(rows[j] + i);

        const vec before = peak;
        EACH_KEY peak = AT_LEAST(peak, scores[j]);
        const vec fading = exponential(before - peak);
        total *= fading;
        EACH_KEY scores[j] = exponential(scores[j] - peak), total += scores[j];

        EACH_KEY rows[j] = v + min(key + j, keys - 1) * v_steps.s2;
        EACH_NUMBER(VALUES) {
            vec sum = sums[i] * fading;
            EACH_KEY sum += scores[j] * GET(rows[j] + i);
            sums[i] = sum;
        }
    }
    const vec share = 1.0f / total;
    EACH_NUMBER(VALUES) SCATTER(sums[i] * share, y + i * y_steps.s3, y_steps.s2, queries - query);
}
