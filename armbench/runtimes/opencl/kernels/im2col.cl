// Copy each pixel's window into one row, as (group, ky, kx, channel), with zeros for padding: the GEMM method's im2col.
kernel void im2col(global const real *restrict x, global real *restrict y, int first_pixel, int pixels, int out_h,
                   int out_w, int in_h, int in_w, int groups, int depth, int kernel_h, int kernel_w, int stride_y,
                   int stride_x, int dilation_y, int dilation_x, int top, int left) {
    const int ky = get_global_id(0), row = get_global_id(1), group = get_global_id(2), pixel = first_pixel + row;
    if (ky >= kernel_h || row >= pixels || group >= groups) return;

    const int iy = pixel / out_w % out_h * stride_y + ky * dilation_y - top, image = pixel / out_w / out_h;
    int ix = pixel % out_w * stride_x - left;
    y += ((row * groups + group) * kernel_h + ky) * kernel_w * depth;
    for (int kx = 0; kx < kernel_w; kx++, ix += dilation_x, y += depth) {
        const bool inside = iy >= 0 && iy < in_h && ix >= 0 && ix < in_w;
        const int from = inside ? (((image * in_h + iy) * in_w + ix) * groups + group) * depth : 0;
        int c = 0;
        for (; c + WIDTH <= depth; c += WIDTH) STORE(inside ? LOAD(x + from + c) : (vec)(0.0f), y + c);
        ROLLED for (; c < depth; c++) PUT(inside ? GET(x + from + c) : 0.0f, y + c);
    }
}
