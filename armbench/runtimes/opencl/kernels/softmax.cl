// Softmax along the middle axis of (outer, length, inner).
kernel void softmax(global const float *restrict x, global float *restrict y, int outer, int length, int inner) {
    const int i = get_global_id(0), o = get_global_id(1);
    if (i >= inner || o >= outer) return;

    x += o * length * inner + i;
    y += o * length * inner + i;
    float largest = x[0], total = 0.0f;
    for (int k = 1; k < length; k++) largest = AT_LEAST(largest, x[k * inner]);
    for (int k = 0; k < length; k += WIDTH) {
        float lanes[WIDTH], sum = 0.0f;
        STORE(exp(gather(x + k * inner, inner, length - k) - largest), lanes);
        for (int lane = 0; lane < WIDTH && k + lane < length; lane++) sum += y[(k + lane) * inner] = lanes[lane];
        total += sum;
    }
    for (int k = 0; k < length; k++) y[k * inner] /= total;
}
