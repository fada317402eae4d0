// The loop of matmul_mobile.cs in 16-bit arithmetic, of which Mali does two lanes in an instruction.
//
// A run of k is summed in 16 bits, and then added to the 32-bit sums. A run holds whole channels,
// and each part of k whole runs. HALF_RUN has a STEP for each k, with the way to the next in b_steps.
//
// The two kinds of sums take 48 of the 64 registers, which leaves none for a line of the image. So
// under a window, b holds each channel WINDOW_X times, once as each column of the window sees it.
//
// Mesa 25.0 splits all vectors, and joins two operations again only if each of their operands comes
// from one value. So a run is unrolled, since what a loop carries stays split, and the two pixels of
// an instruction are first made one value.

mediump vec4 run[ROWS];  // of the columns in the order 0, 2, 1, 3

void accumulate_half(int at)
{
    // The low halves of the two words are one value already. The high halves are joined by
    // arithmetic, through which an infinity or a NaN in one makes the other a NaN.
    mediump vec4 b = decode(B_DTYPE, b_ptr[at]);
    b = vec4(b.xz, b.y * one_and_zero + b.w * one_and_zero.yx);
    vec4 a[ROWS / 4] = next_a();
    for (int row = 0; row < ROWS; ++row) {
        mediump float weight = a[row / 4][row % 4];
        run[row] += weight * b;
    }
}

// Like FENCE, this never breaks. Without the assignment, Mesa would merge all the exits into one.
#define STEP(way)                                   \
    if (a_at == last) { sums[0][0] = 0.0; break; }  \
    accumulate_half(at);                            \
    at += b_steps[way];

void multiply(Place place, int start, int end)
{
#ifdef WINDOW_X
    int at = first_line(place, start, 1, WINDOW_X);
#else
    int at = b_columns(place.matrix, pixels_of(place)).at.x + start * b_view.row >> 2;
#endif
    for (int last = a_at + (end - start) * a_step; a_at != last;) {
        // With a constant zero, the first two steps would be done together, in too many registers.
        for (int row = 0; row < ROWS; ++row) run[row] = one_and_zero.yyyy;
        HALF_RUN
        for (int row = 0; row < ROWS; ++row) sums[row] += run[row].xzyw;
    }
}
