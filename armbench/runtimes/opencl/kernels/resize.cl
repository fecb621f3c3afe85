// `down` and `across` say where each output row and column samples the input. Whole positions need no blending.

INLINE vec along_row(global const real *row, float position, int channels) {
    const int low = position;
    const float share = position - low;
    const vec v = LOAD(row + low * channels);
    return share > 0.0f ? v * (1.0f - share) + LOAD(row + (low + 1) * channels) * share : v;
}

kernel void resize(global const real *restrict x, global real *restrict y, global const float *restrict down,
                   global const float *restrict across, int channels, int lines, int out_h, int out_w, int in_h,
                   int in_w, int y_offset, int y_pitch, int span) {
    const int first = get_global_id(0) * span, ox = get_global_id(1), line = get_global_id(2);
    if (first >= channels || ox >= out_w || line >= lines) return;

    const int low = down[line % out_h];
    const float share = down[line % out_h] - low, position = across[ox];
    x += (line / out_h * in_h + low) * in_w * channels;
    y += y_offset + (line * out_w + ox) * y_pitch;
    ROLLED for (int c = first; c < min(first + span, channels); c += WIDTH) {
        vec v = along_row(x + c, position, channels);
        if (share > 0.0f) v = v * (1.0f - share) + along_row(x + in_w * channels + c, position, channels) * share;
        SCATTER(v, y + c, 1, channels - c);
    }
}
