#include "integers.cl"

// From (outer, length, inner) to (outer, count, inner). The indices are (count), or with `each` (outer, count, inner).
// A kernel cannot raise an error, so an index outside the table gives the nearest entry.
kernel void look_up(global const X *restrict x, global const I *restrict indices, global X *restrict y, int outer,
                    int length, int count, int inner, int each, int span) {
    const int first = get_global_id(0) * span, n = get_global_id(1), o = get_global_id(2);
    if (first >= inner || n >= count || o >= outer) return;

    for (int i = first; i < min(first + span, inner); i++) {
        const int to = (o * count + n) * inner + i;
        const I index = indices[each ? to : n];
        const int entry = clamp(index < 0 ? index + length : index, (I)0, (I)(length - 1));
        JOIN(put_, X)(JOIN(get_, X)(x + (o * length + entry) * inner + i), y + to);
    }
}
