// dst = the sum of each row of src times `gain`: an average over whole planes in one dispatch.
//
// Defines: those of ops/reduce/rows.h, which says what one invocation covers.

layout(local_size_x = LOCAL_SIZE_X) in;
#define OWN_PARAMS float gain;
#include "ops/reduce/rows.h"

void main()
{
    if (!join_team()) return;
    HOLD(0.0);
    vec4 sums = vec4(0.0);
    SWEEP(0.0, sums += held[k])
    float sum = team_sum(sum_of(sums));
    if (member == 0u && own_length != 0u) STORE_TYPED(DTYPE, dst_ptr, dst_start, sum * gain);
}
