// Max pooling, or with MEAN an average. `scales` is one over each output pixel's divisor.
kernel void pool(global const real *restrict x, global real *restrict y, global const float *restrict scales,
                 int channels, int lines, int out_h, int out_w, int in_h, int in_w, int kernel_h, int kernel_w,
                 int stride_y, int stride_x, int top, int left, int span) {
    const int first = get_global_id(0) * span, ox = get_global_id(1), line = get_global_id(2);
    if (first >= channels || ox >= out_w || line >= lines) return;

    const int oy = line % out_h, y0 = oy * stride_y - top, x0 = ox * stride_x - left;
    const int height = min(y0 + kernel_h, in_h) - max(y0, 0), width = min(x0 + kernel_w, in_w) - max(x0, 0);
    x += ((line / out_h * in_h + max(y0, 0)) * in_w + max(x0, 0)) * channels;
    y += (line * out_w + ox) * channels;
    for (int c = first; c < min(first + span, channels); c += WIDTH) {
        vec result = MEAN ? 0.0f : -INFINITY;
        ROLLED for (int ky = 0; ky < height; ky++) {
            global const real *from = x + ky * in_w * channels + c;
            vec sum = 0.0f;
            ROLLED for (int kx = 0; kx < width; kx++, from += channels) {
                const vec v = LOAD(from);
                if (MEAN) sum += v;
                else result = ((v > result) | (v != v)) ? v : result;
            }
            if (MEAN) result += sum;
        }
        SCATTER(MEAN ? result * scales[oy * out_w + ox] : result, y + c, 1, channels - c);
    }
}
