// The result of attention, from the partial results that either attention shader wrote for the parts of the keys.
//
// Defines: those of ops/matmul/attention.h. An invocation covers four values of one row.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/attention.h"

TENSOR_DECLARATION(1, recordsBuffer, uvec4, records_ptr, records_shift, 4, readonly);

vec4 read(int part, uint row, uint quad) { return uintBitsToFloat(records_ptr[record_of(uint(part), row) + quad]); }

void main()
{
    const uint quads = uint(VALUE_QUADS);
    uint row = gl_GlobalInvocationID.x / quads, quad = gl_GlobalInvocationID.x % quads;
    if (row >= row_count) return;
    float top = MINUS_INF, total = 0.0;
    for (int part = 0; part < parts; ++part) top = max(top, read(part, row, quads).x);
    vec4 sums = vec4(0.0);
    for (int part = 0; part < parts; ++part) {
        vec4 own = read(part, row, quads);
        float weight = weigh(own.xxxx, top).x;
        total += weight * own.y;
        sums += weight * read(part, row, quad);
    }
    uint matrix = gb_take(row, per_matrix);
    store_result(batch_indices(matrix), int(row), int(quad), sums, top, total);
}
