// The main loop of matmul_mobile.cs in 16-bit arithmetic, which Mali runs two lanes at a time.
//
// A short range of k, called a run, is summed in 16 bits and then added to the 32-bit accumulators.
// A run holds whole channels, and each part of k holds whole runs. The define HALF_RUN is the
// unrolled run: one STEP for each k, whose argument picks the entry of b_steps that leads to the
// next k.
//
// The two sets of accumulators take 48 of the 64 registers, which leaves none for a line of the
// image. So for a convolution, b holds WINDOW_X shifted copies of each channel, one for each column
// of the window.
//
// Mesa 25.0 scalarizes all vectors, and vectorizes two operations again only if each pair of
// operands comes from one SSA value. Values that a loop carries stay scalar, so a run is unrolled,
// and the two pixels of an instruction are first combined into one value.

mediump vec4 run[ROWS];  // its lanes hold the columns in the order 0, 2, 1, 3

void accumulate_half(int at)
{
    // Mesa already sees the low halves of the two words as one value. The high halves are combined
    // by multiplying with (1, 0) and (0, 1), so an infinity or a NaN in one turns the other into a
    // NaN.
    mediump vec4 b = decode(B_DTYPE, b_ptr[at]);
    b = vec4(b.xz, b.y * one_and_zero + b.w * one_and_zero.yx);
    vec4 a[ROWS / 4] = next_a();
    for (int row = 0; row < ROWS; ++row) {
        mediump float weight = a[row / 4][row % 4];
        run[row] += weight * b;
    }
}

// As in FENCE, the break is never taken. The assignment keeps Mesa from merging all the exits.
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
        // Given a literal zero, the compiler would merge the first two steps, and run out of
        // registers.
        for (int row = 0; row < ROWS; ++row) run[row] = one_and_zero.yyyy;
        HALF_RUN
        for (int row = 0; row < ROWS; ++row) sums[row] += run[row].xzyw;
    }
}
