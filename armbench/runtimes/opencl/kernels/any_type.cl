#include "integers.cl"
#include "views.cl"

// y = OPERATION(p, q, r), a number at a time and in any types: Y, P, Q and R. Arithmetic here is on integers.

// Dividing by 0 gives 0, as in NumPy. On a CPU that would trap, and so would the lowest number over -1.
#define TRAPS(q) (q == 0 || (q < 0 && q + 1 == 0))

#define any_first(p, q, r) p
#define any_truth(p, q, r) p != 0
#define any_add(p, q, r) p + q
#define any_sub(p, q, r) p - q
#define any_mul(p, q, r) p * q
#define any_div(p, q, r) TRAPS(q) ? p * q : p / q
#define any_mod(p, q, r) TRAPS(q) ? 0 : p % q + (p % q != 0 && (p < 0) != (q < 0) ? q : 0)
#define any_max(p, q, r) AT_LEAST(p, q)
#define any_min(p, q, r) AT_MOST(p, q)
#define any_equal(p, q, r) p == q
#define any_not_equal(p, q, r) p != q
#define any_less(p, q, r) p < q
#define any_less_equal(p, q, r) p <= q
#define any_and(p, q, r) p && q
#define any_or(p, q, r) p || q
#define any_where(p, q, r) p ? q : r

#define VALUE(type, name) JOIN(get_, type)(AT(name))

kernel void any_type(global Y *y, global const P *p, global const Q *q, global const R *r, int8 y_steps, int8 p_steps,
                     int8 q_steps, int8 r_steps, int y_offset, int p_offset, int q_offset, int r_offset, WALK_ARGS) {
    if (IS_OUTSIDE) return;

    const int8 place = place_of(sizes);
    y += y_offset + distance_to(place, y_steps);
    p += p_offset + distance_to(place, p_steps);
    q += q_offset + distance_to(place, q_steps);
    r += r_offset + distance_to(place, r_steps);
    EACH_STEP(1) JOIN(put_, Y)(OPERATION(VALUE(P, p), VALUE(Q, q), VALUE(R, r)), AT(y));
}
