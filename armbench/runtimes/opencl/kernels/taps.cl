// A depthwise convolution's sums: one vector of channels for ROWS pixels side by side. Taps are (ky, kx, channel).
// KERNEL_W, STRIDE_X and DILATION_X are constants, so that each input is loaded once for all the pixels that use it.

#define TAP_ARGS int lines, int out_h, int out_w, int in_h, int in_w, int kernel_h, int stride_y, int dilation_y, \
    int top, int left, int channels, int x_offset, int x_pitch
#define SPAN ((ROWS - 1) * STRIDE_X + (KERNEL_W - 1) * DILATION_X + 1)

// The windows' corner, as a distance into the input and as a place, and a bit for each column that is not padding.
typedef struct { int start, y, x; uint inside; } Windows;

INLINE Windows windows_at(int line, int ox, TAP_ARGS) {
    const int y = line % out_h * stride_y - top, x = ox * STRIDE_X - left;
    const int before = clamp(-x, 0, 31), end = clamp(in_w - x, 0, 31);
    const Windows windows = {
        x_offset + ((line / out_h * in_h + y) * in_w + x) * x_pitch, y, x, ~0u << before & ~(~0u << end)};
    return windows;
}

INLINE void sum_taps(vec sums[ROWS], global const real *x, global const real *taps, Windows at, TAP_ARGS) {
    EACH_ROW sums[r] = 0.0f;
    ROLLED for (int dy = 0; dy < kernel_h * dilation_y; dy += dilation_y, taps += KERNEL_W * channels) {
        if ((uint)(at.y + dy) >= in_h) continue;
        ptrdiff_t from = at.start + dy * in_w * x_pitch;
#if SPAN < 32
        vec weights[KERNEL_W];
        UNROLLED for (int kx = 0; kx < KERNEL_W; kx++) weights[kx] = LOAD(taps + kx * channels);
        UNROLLED for (int i = 0; i < SPAN; i++, from += x_pitch) {
            if (!(at.inside & 1u << i)) continue;
            const vec input = LOAD(x + from);
            EACH_ROW {
                const int reach = i - r * STRIDE_X;
                if (reach >= 0 && reach % DILATION_X == 0 && reach / DILATION_X < KERNEL_W)
                    sums[r] += input * weights[reach / DILATION_X];
            }
        }
#else
        for (int kx = 0; kx < KERNEL_W; kx++) EACH_ROW {
            const int i = r * STRIDE_X + kx * DILATION_X;
            if ((uint)(at.x + i) < in_w) sums[r] += LOAD(x + (from + i * x_pitch)) * LOAD(taps + kx * channels);
        }
#endif
    }
}

#define TAPS lines, out_h, out_w, in_h, in_w, kernel_h, stride_y, dilation_y, top, left, channels, x_offset, x_pitch
