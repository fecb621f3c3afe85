// Copy a feature map of any layout to NHWC, inside a border of zeros.
kernel void border(global const float *restrict x, global float *restrict y, int x_offset, int image_pitch,
                   int channel_pitch, int row_pitch, int pixel_pitch, int images, int channels, int in_h, int in_w,
                   int out_h, int out_w, int top, int left) {
    const int ox = get_global_id(0), oy = get_global_id(1), image = get_global_id(2);
    if (ox >= out_w || oy >= out_h || image >= images) return;

    const int iy = oy - top, ix = ox - left;
    const bool inside = iy >= 0 && iy < in_h && ix >= 0 && ix < in_w;
    x += inside ? x_offset + image * image_pitch + iy * row_pitch + ix * pixel_pitch : 0;
    y += ((image * out_h + oy) * out_w + ox) * channels;
    int c = 0;
    if (channel_pitch == 1)
        for (; c + WIDTH <= channels; c += WIDTH) STORE(inside ? LOAD(x + c) : (vec)(0.0f), y + c);
    ROLLED for (; c < channels; c++) y[c] = inside ? x[c * channel_pitch] : 0.0f;
}
