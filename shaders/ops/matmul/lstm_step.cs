// One step of an LSTM: the product of the hidden state with the recurrent weights, and the cell.
//
// THREADS invocations split the dot products of one hidden unit's four gates, for ROWS sequences of
// the batch, which gl_WorkGroupID.y picks. Then each of the first ROWS invocations reduces one
// sequence's partial sums and updates its cell.
//
// Defines: those above; DEPTH, the terms whose loads are in flight at once; and LENGTHS if a sequence
// keeps its states past its own length.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/special.h"

SHADER_PARAMS_DECLARATION {
    int units, batch, step, first_weight;
    int old_hidden, new_hidden;  // offsets in `states`, which begins with the cell states
};

#define READ_AND_WRITE
TENSOR_DECLARATION(0, statesBuffer, float, states_ptr, states_shift, 2, READ_AND_WRITE);
// (4, units, units) and (steps, batch, 4, units). The gates are input, output, forget and new.
TENSOR_DECLARATION(1, weightsBuffer, float, weights_ptr, weights_shift, 2, restrict readonly);
TENSOR_DECLARATION(2, inputsBuffer, float, inputs_ptr, inputs_shift, 2, restrict readonly);
#ifdef LENGTHS
TENSOR_DECLARATION(3, lengthsBuffer, int, lengths_ptr, lengths_shift, 2, restrict readonly);
#endif

#define GATES(ptr, at, apart) vec4(ptr[at], ptr[at + apart], ptr[at + 2 * apart], ptr[at + 3 * apart])
#define LINE (LOCAL_SIZE_X + 1)  // the padding avoids bank conflicts

shared vec4 partials[ROWS * LINE];

void main()
{
    int id = int(gl_LocalInvocationID.x), thread = id & THREADS - 1;
    int number = int(gl_GlobalInvocationID.x / uint(THREADS)), unit = min(number, units - 1);
    int first_row = int(gl_WorkGroupID.y) * ROWS;

    // The cell's operands are loaded first, so that the product hides their latency.
    int own = thread & ROWS - 1, row = min(first_row + own, batch - 1), place = row * units + unit;
    int input_at = 4 * (step * batch + row) * units + unit;
    vec4 gates = GATES(inputs_ptr, input_at, units);
    float cell = states_ptr[place];

    vec4 sums[ROWS];
    for (int i = 0; i < ROWS; ++i) sums[i] = vec4(0.0);
    for (int first = thread; first < units; first += DEPTH * THREADS) {
        for (int d = 0; d < DEPTH; ++d) {
            int k = min(first + d * THREADS, units - 1), at = first_weight + unit * units + k;
            vec4 weights = GATES(weights_ptr, at, units * units);
            for (int i = 0; i < ROWS; ++i) {
                float hidden = states_ptr[old_hidden + min(first_row + i, batch - 1) * units + k];
                sums[i] = mix(sums[i], sums[i] + weights * hidden, bvec4(first + d * THREADS < units));
            }
        }
    }
    for (int i = 0; i < ROWS; ++i) partials[i * LINE + id] = sums[i];
    memoryBarrierShared();
    barrier();
    if (thread >= ROWS || first_row + own >= batch || number >= units) return;
    for (int other = 0; other < THREADS; ++other) gates += partials[own * LINE + id - thread + other];

    float next = gb_logistic(gates.z) * cell + gb_logistic(gates.x) * gb_tanh(gates.w);
    float hidden = gb_logistic(gates.y) * gb_tanh(next);
#ifdef LENGTHS
    if (step >= lengths_ptr[row]) {
        next = cell;
        hidden = states_ptr[old_hidden + place];
    }
#endif
    states_ptr[place] = next;
    states_ptr[new_hidden + place] = hidden;
}
