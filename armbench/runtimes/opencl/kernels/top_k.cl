#include "integers.cl"

// The indices of the `count` largest along the middle axis of (outer, length, inner). Each entry counts those that
// beat it, and gives up once they fill the list. Nearer ones go first, so that sorted entries give up early too.

#define AT(k) JOIN(get_, X)(x + (k) * inner)
#define BEATS(v, other) ((v) > (other) || ((v) != (v) && (other) == (other)))  // NaN is the largest, as in NumPy.

kernel void top_k(global const X *restrict x, global long *restrict y, int outer, int length, int inner, int count) {
    const int i = get_global_id(0), k = get_global_id(1), o = get_global_id(2);
    if (i >= inner || k >= length || o >= outer) return;

    x += o * length * inner + i;
    const NUMBER own = AT(k);
    int rank = 0;
    for (int reach = 1; reach <= max(k, length - 1 - k) && rank < count; reach++) {
        if (k - reach >= 0) rank += !BEATS(own, AT(k - reach));
        if (k + reach < length) rank += BEATS(AT(k + reach), own);
    }
    if (rank < count) y[(o * count + rank) * inner + i] = k;
}
