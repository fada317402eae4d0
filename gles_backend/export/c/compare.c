/* Comparing results with the recorded example. */

/* `count` scalars at `offset` within each element of a port. A struct has several such rows. */
typedef struct {
    int port;
    size_t element_bytes, offset, count;
    char kind; /* as in NumPy: f, i, u or b */
    size_t size;
} gb_field_row;

/* Where a port's value before and after the run lies in the example's file. */
typedef struct {
    size_t before, after;
} gb_example_row;

/* GENERATED */

typedef struct {
    size_t count, wrong;
    double largest;
} gb_comparison;

static double gb_scalar(const gb_field_row *field, const char *at)
{
    uint64_t bits = 0, sign = (uint64_t)(field->kind == 'i') << (8 * field->size - 1);
    float wide;
    double size;
    memcpy(&bits, at, field->size);
    if (field->kind != 'f') return sign ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
    if (field->size == 4) return memcpy(&wide, at, 4), wide;
    size = (bits & 0x7c00) == 0x7c00 ? (bits & 0x3ff ? NAN : HUGE_VAL)
           : bits & 0x7c00 ? ldexp((double)((bits & 0x3ff) | 0x400), (int)(bits >> 10 & 31) - 25)
                           : ldexp((double)(bits & 0x3ff), -24);
    return bits >> 15 ? -size : size;
}

/* A float may be off by `tolerance` times the sum of its own size and the mean size, since another
 * GPU rounds in other places. For the same reason an integer of 8 or 16 bits may be off by 1. */
static void gb_compare_field(gb_comparison *result, const gb_field_row *field, const char *actual,
                             const char *expected, double tolerance)
{
    size_t count = program_port_at(field->port)->bytes / field->element_bytes * field->count,
           finite = 0;
    double total = 0;
    for (int is_comparing = 0; is_comparing < 2; ++is_comparing)
        for (size_t n = 0; n < count; ++n) {
            size_t at = n / field->count * field->element_bytes + field->offset +
                        n % field->count * field->size;
            double wanted = gb_scalar(field, expected + at), found = gb_scalar(field, actual + at);
            double difference = fabs(found - wanted), allowed = 0;
            if (!is_comparing) {
                if (isfinite(wanted)) total += fabs(wanted), ++finite;
                continue;
            }
            if (!memcmp(actual + at, expected + at, field->size) || (isnan(wanted) && isnan(found)))
                continue;
            if (field->kind == 'f' && isfinite(wanted))
                allowed = tolerance * (fabs(wanted) + total / (double)finite);
            else if (field->kind != 'f' && field->kind != 'b' && field->size <= 2)
                allowed = tolerance > 0;
            if (field->kind != 'f' && difference < 1)
                difference = 1; /* doubles lack bits of an int64 */
            result->wrong += !(difference <= allowed);
            result->largest = isnan(difference) ? HUGE_VAL : fmax(result->largest, difference);
        }
    result->count += count;
}

static gb_comparison gb_compare(int port, const char *actual, const char *example, double tolerance)
{
    gb_comparison result = {0, 0, 0};
    for (const gb_field_row *field = gb_fields; field->size; ++field)
        if (field->port == port)
            gb_compare_field(&result, field, actual, example + gb_examples[port].after, tolerance);
    return result;
}
