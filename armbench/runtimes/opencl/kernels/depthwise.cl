// One vector of channels for ROWS pixels side by side. Weights are (ky, kx, channel).
// KERNEL_W, STRIDE_X and DILATION_X are constants, so that each input is loaded once for all the pixels that use it.

#define EACH_PIXEL UNROLLED for (int p = 0; p < ROWS; p++)
#define SPAN ((ROWS - 1) * STRIDE_X + (KERNEL_W - 1) * DILATION_X + 1)

kernel void depthwise(global const float *restrict x, global const float *restrict w, OUTPUT_ARGS, int lines,
                      int out_h, int out_w, int in_h, int in_w, int kernel_h, int stride_y, int dilation_y, int top,
                      int left) {
    const int channel = get_global_id(0) * WIDTH, ox = get_global_id(1) * ROWS, line = get_global_id(2);
    if (channel >= channels || ox >= out_w || line >= lines) return;

    const int image = line / out_h, x0 = ox * STRIDE_X - left;
    vec sums[ROWS];
    EACH_PIXEL sums[p] = 0.0f;
    w += channel;
    ROLLED for (int ky = 0; ky < kernel_h; ky++, w += KERNEL_W * channels) {
        const int iy = line % out_h * stride_y + ky * dilation_y - top;
        if (iy < 0 || iy >= in_h) continue;
        const int from = ((image * in_h + iy) * in_w + x0) * channels + channel;
#if SPAN <= 32
        vec taps[KERNEL_W];
        UNROLLED for (int kx = 0; kx < KERNEL_W; kx++) taps[kx] = LOAD(w + kx * channels);
        UNROLLED for (int i = 0; i < SPAN; i++) {
            if ((uint)(x0 + i) >= in_w) continue;
            const vec input = LOAD(x + (from + i * channels));
            EACH_PIXEL {
                const int reach = i - p * STRIDE_X;
                if (reach >= 0 && reach % DILATION_X == 0 && reach / DILATION_X < KERNEL_W)
                    sums[p] += input * taps[reach / DILATION_X];
            }
        }
#else
        for (int kx = 0; kx < KERNEL_W; kx++) EACH_PIXEL {
            const int i = p * STRIDE_X + kx * DILATION_X;
            if ((uint)(x0 + i) < in_w) sums[p] += LOAD(x + (from + i * channels)) * LOAD(w + kx * channels);
        }
#endif
    }
    EACH_PIXEL if (ox + p < out_w) FINISH(sums[p], line * out_w + ox + p, channel, channels - channel);
}
