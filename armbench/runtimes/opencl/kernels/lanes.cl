// From a vector's lanes to one number.

#define FOLD2(f, v) f((v).lo, (v).hi)
#define FOLD4(f, v) FOLD2(f, FOLD2(f, v))
#define FOLD8(f, v) FOLD4(f, FOLD2(f, v))
#define FOLD16(f, v) FOLD8(f, FOLD2(f, v))
#define PLUS(a, b) ((a) + (b))

INLINE float sum_of(vec v) { return JOIN(FOLD, WIDTH)(PLUS, v); }
INLINE float largest_of(vec v) { return JOIN(FOLD, WIDTH)(fmax, v); }

constant float LANE_NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// The first `count` lanes, with `filling` in the rest.
INLINE vec first_lanes(vec v, int count, float filling) {
    return load_float(LANE_NUMBERS) < (float)count ? v : (vec)(filling);
}
