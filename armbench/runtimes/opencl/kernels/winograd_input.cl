#include "winograd.cl"

INLINE void transform(const vec d[6], vec t[6]) {
    const vec even_p = d[4] - 2.0f * d[2], odd_p = d[3] - 2.0f * d[1];
    const vec even_q = d[4] - 0.5f * d[2], odd_q = d[3] - 0.5f * d[1];
    t[0] = d[0] + d[4] - 2.5f * d[2];
    t[1] = even_p + P * odd_p;
    t[2] = even_p - P * odd_p;
    t[3] = even_q + Q * odd_q;
    t[4] = even_q - Q * odd_q;
    t[5] = d[1] + d[5] - 2.5f * d[3];
}

kernel void winograd_input(global const real *restrict x, global float *restrict y, TILE_ARGS, int channels,
                           int in_h, int in_w, int top, int left, int x_offset, int x_pitch) {
    const int channel = get_global_id(0) * WIDTH, row = get_global_id(1), tile = first_tile + row;
    if (channel >= channels || row >= tiles) return;

    const int x0 = tile % tiles_x * 4 - left, y0 = tile / tiles_x % tiles_y * 4 - top, image = tile / tiles_x / tiles_y;
    vec across[6][6], d[6], t[6];
    ROLLED for (int i = 0; i < 6; i++) {
        const bool inside = y0 + i >= 0 && y0 + i < in_h;
        const int from = x_offset + ((image * in_h + y0 + i) * in_w + x0) * x_pitch + channel;
        if (inside && x0 >= 0 && x0 + 6 <= in_w) {
            EACH(j, 6) d[j] = LOAD(x + from + j * x_pitch);
        } else {
            EACH(j, 6) d[j] = inside && x0 + j >= 0 && x0 + j < in_w ? LOAD(x + (from + j * x_pitch)) : (vec)(0.0f);
        }
        transform(d, across[i]);
    }
    y += row * pitch + channel;
    ROLLED for (int j = 0; j < 6; j++, y += step) {
        EACH(i, 6) d[i] = across[i][j];
        transform(d, t);
        EACH(i, 6) store_float(t[i], y + i * 6 * step);
    }
}
