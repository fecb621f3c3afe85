// Winograd's F(4x4, 3x3) at the points 0, +-P, +-Q and infinity, which lose less precision than +-1 and +-2.
// Transformed tiles are 36 matrices, `step` floats apart, each with a row of `pitch` floats for every tile.
// They are floats in an FP16 model too: the transforms would magnify its rounding tenfold.

#define P M_SQRT1_2_F
#define Q M_SQRT2_F
#define EACH(i, count) UNROLLED for (int i = 0; i < count; i++)
#define TILE_ARGS int first_tile, int tiles, int tiles_y, int tiles_x, int pitch, int step
