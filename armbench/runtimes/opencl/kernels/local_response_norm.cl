kernel void local_response_norm(global const real *restrict x, global real *restrict y, int pixels, int channels,
                                int radius, float scale, float beta, float bias) {
    const int channel = get_global_id(0) * WIDTH, pixel = get_global_id(1);
    if (channel >= channels || pixel >= pixels) return;

    x += pixel * channels;
    vec squares = 0.0f;
    for (int c = channel - radius; c <= channel + radius; c++) {
        vec v;
        if (c >= 0 && c + WIDTH <= channels) {
            v = LOAD(x + c);
        } else {
            float lanes[WIDTH];
            UNROLLED for (int i = 0; i < WIDTH; i++) lanes[i] = c + i >= 0 && c + i < channels ? GET(x + c + i) : 0.0f;
            v = load_float(lanes);
        }
        squares += v * v;
    }
    const vec base = bias + scale * squares;
    // Nearly every network has 0.75, and two roots cost far less than a power.
    const vec divisor = beta == 0.75f ? sqrt(base) * sqrt(sqrt(base)) : pow(base, (vec)(beta));
    SCATTER(LOAD(x + channel) / divisor, y + pixel * channels + channel, 1, channels - channel);
}
