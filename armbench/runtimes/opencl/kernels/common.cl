// What every program starts with. The planner defines WIDTH, the numbers in a vector, and ON_CPU. It also defines
// `real`, the type that the model's floats are stored in: float or half. They are floats once they are loaded.
//
// Feature maps are NHWC. Every buffer ends in spare bytes, so a vector may always be loaded whole: lanes past the
// data are computed but never stored. Launches are rounded up to whole work-groups, so every kernel checks its ids.

#pragma OPENCL FP_CONTRACT ON
#if ON_CPU && defined(__clang__)  // A vector may span two registers. Every call is inlined, so no ABI applies to it.
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpsabi"
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define INLINE static inline __attribute__((always_inline))

typedef JOIN(float, WIDTH) vec;

// Vectors are loaded and stored; single numbers are got and put. None of this needs cl_khr_fp16.
#define load_float(from) JOIN(vload, WIDTH)(0, from)
#define store_float(v, to) JOIN(vstore, WIDTH)(v, 0, to)
#define load_four_float(from) vload4(0, from)
#define load_four_half(from) vload_half4(0, from)
#define store_four_float(v, to) vstore4(v, 0, to)
#define store_four_half(v, to) vstore_half4(v, 0, to)
#define get_float(from) (*(from))
#define get_half(from) vload_half(0, from)
#define put_float(v, to) (*(to) = (v))
#define put_half(v, to) vstore_half((float)(v), 0, to)

// PoCL 3.1 takes eight halves to be aligned, and may crash if they are not. So they pass through a variable that is.
#if ON_CPU && WIDTH > 4
INLINE vec load_half(global const half *from) {
    const JOIN(ushort, WIDTH) bits = JOIN(vload, WIDTH)(0, (global const ushort *)from);
    return JOIN(vload_half, WIDTH)(0, (const half *)&bits);
}
INLINE void store_half(vec v, global half *to) {
    JOIN(ushort, WIDTH) bits;
    JOIN(vstore_half, WIDTH)(v, 0, (half *)&bits);
    JOIN(vstore, WIDTH)(bits, 0, (global ushort *)to);
}
#else
#define load_half(from) JOIN(vload_half, WIDTH)(0, from)
#define store_half(v, to) JOIN(vstore_half, WIDTH)(v, 0, to)
#endif

// `scatter` stores the first `count` lanes, `step` apart, and `gather` loads them.
#define STRIDED_ACCESS(type) \
INLINE void scatter_##type(vec v, global type *to, int step, int count) { \
    if (count >= WIDTH && step == 1) { \
        store_##type(v, to); \
    } else { \
        float lanes[WIDTH]; \
        store_float(v, lanes); \
        int i = 0; \
        if (WIDTH > 4 && step == 1) \
            ROLLED for (; i + 4 <= count; i += 4) store_four_##type(vload4(0, lanes + i), to + i); \
        ROLLED for (; i < min(count, WIDTH); i++) put_##type(lanes[i], to + i * step); \
    } \
} \
INLINE vec gather_##type(global const type *from, int step, int count) { \
    if (step == 1) return load_##type(from); \
    if (step == 0) return (vec)(get_##type(from)); \
    float lanes[WIDTH]; \
    UNROLLED for (int i = 0; i < WIDTH; i++) lanes[i] = get_##type(from + (i < count ? i : 0) * step); \
    return load_float(lanes); \
}
STRIDED_ACCESS(float)
STRIDED_ACCESS(half)

#define LOAD JOIN(load_, real)
#define STORE JOIN(store_, real)
#define GET JOIN(get_, real)
#define PUT JOIN(put_, real)
#define GATHER JOIN(gather_, real)
#define SCATTER JOIN(scatter_, real)

// Unlike fmax and fmin, these keep a NaN in v, so that a broken network does not look sound.
#define AT_LEAST(v, low) ((v) < (low) ? (low) : (v))
#define AT_MOST(v, high) ((v) > (high) ? (high) : (v))
