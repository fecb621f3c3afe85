#include "output.cl"
#include "winograd.cl"

INLINE void transform(const vec m[6], vec t[4]) {
    const vec even_p = m[1] + m[2], odd_p = P * (m[1] - m[2]);
    const vec even_q = m[3] + m[4], odd_q = Q * (m[3] - m[4]);
    t[0] = m[0] + even_p + even_q;
    t[1] = odd_p + odd_q;
    t[2] = 0.5f * even_p + 2.0f * even_q;
    t[3] = m[5] + 0.5f * odd_p + 2.0f * odd_q;
}

kernel void winograd_output(global const float *restrict x, OUTPUT_ARGS, TILE_ARGS, int channels, int out_h, int out_w) {
    const int channel = get_global_id(0) * WIDTH, row = get_global_id(1), tile = first_tile + row;
    if (channel >= channels || row >= tiles) return;

    const int x0 = tile % tiles_x * 4, y0 = tile / tiles_x % tiles_y * 4, image = tile / tiles_x / tiles_y;
    vec down[6][4], m[6], t[4];
    x += row * pitch + channel;
    ROLLED for (int j = 0; j < 6; j++, x += step) {
        EACH(i, 6) m[i] = load_float(x + i * 6 * step);
        transform(m, down[j]);
    }
    ROLLED for (int i = 0; i < 4 && y0 + i < out_h; i++) {
        EACH(j, 6) m[j] = down[j][i];
        transform(m, t);
        const int pixel = (image * out_h + y0 + i) * out_w + x0;
        EACH(j, 4) if (x0 + j < out_w) finish(t[j], pixel + j, channel, channels - channel, OUTPUT);
    }
}
