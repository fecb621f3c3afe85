#include "lanes.cl"

// Pack weights that the network computes as tile.cl reads them, times `scale`: from a view (groups, outputs, depth) to
// (groups, panels, depth, columns), with zeros after the last output. `columns` is a whole number of vectors.
kernel void panels(global const real *restrict x, global real *restrict y, int x_offset, int group_pitch,
                   int output_pitch, int depth_pitch, int groups, int outputs, int depth, int columns, float scale) {
    const int k = get_global_id(0), panel = get_global_id(1), group = get_global_id(2);
    const int count = (outputs + columns - 1) / columns;
    if (k >= depth || panel >= count || group >= groups) return;

    x += x_offset + group * group_pitch + k * depth_pitch;
    y += ((group * count + panel) * depth + k) * columns;
    for (int column = 0; column < columns; column += WIDTH) {
        const int first = panel * columns + column, left = outputs - first;
        const vec v = left > 0 ? GATHER(x + first * output_pitch, output_pitch, left) : (vec)(0.0f);
        STORE(first_lanes(v * scale, left, 0.0f), y + column);
    }
}
