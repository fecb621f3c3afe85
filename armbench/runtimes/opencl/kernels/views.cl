// Walks strided views of up to eight axes, innermost first. A work-item takes `span` elements along the first axis,
// for each of `lines` along the second.

#define WALK_ARGS int8 sizes, int outer, int span, int lines
#define IS_OUTSIDE (get_global_id(0) * span >= sizes.s0 || get_global_id(1) * lines >= sizes.s1 || \
                    get_global_id(2) >= outer)
#define EACH_STEP(step) \
    ROLLED for (int j = get_global_id(1) * lines, end = min(j + lines, sizes.s1); j < end; j++) \
        ROLLED for (int i = get_global_id(0) * span, last = min(i + span, sizes.s0); i < last; i += step)
#define AT(name) (name + i * name##_steps.s0 + j * name##_steps.s1)

INLINE int8 place_of(int8 sizes) {
    int8 place = 0;
    int rest = get_global_id(2);
#define ALONG(axis) if (rest) place.axis = rest % sizes.axis, rest /= sizes.axis;
    ALONG(s2) ALONG(s3) ALONG(s4) ALONG(s5) ALONG(s6) ALONG(s7)
    return place;
}

INLINE int distance_to(int8 place, int8 steps) {
    const int8 parts = place * steps;
    return parts.s2 + parts.s3 + parts.s4 + parts.s5 + parts.s6 + parts.s7;
}
