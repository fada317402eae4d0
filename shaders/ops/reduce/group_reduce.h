// How the threads of reduce.cs combine their items: within a work group, and with LAST_BLOCK across groups.

shared TYPE values[RESULTS][LOCAL_SIZE_X];
#if defined(POSITIONS) || defined(SCALED)
shared uint extras[RESULTS][LOCAL_SIZE_X];
#define SHARED_ITEM(lane, slot) Item(values[lane][slot], extras[lane][slot])
#define SHARE(lane, slot, item) values[lane][slot] = item.value, extras[lane][slot] = item.extra
#else
#define SHARED_ITEM(lane, slot) Item(values[lane][slot], 0u)
#define SHARE(lane, slot, item) values[lane][slot] = item.value
#endif

#define FAN_IN 8u

// A tree reduction through shared memory, which leaves the result of each part with its thread 0.
void reduce_threads(inout Item items[ITEMS], uint thread, uint neighbour)
{
    uint slot = gl_LocalInvocationIndex, threads = 1u << thread_shift;
    for (uint apart = 1u; apart < threads; apart *= FAN_IN) {
        if ((thread & apart - 1u) == 0u) for (int lane = 0; lane < RESULTS; ++lane) SHARE(lane, slot, items[lane]);
        memoryBarrierShared();
        barrier();
        if ((thread & apart * FAN_IN - 1u) == 0u) for (uint k = 1u; k < FAN_IN; ++k) {
            bool is_there = k * apart < threads;
            for (int lane = 0; lane < RESULTS; ++lane) {
                Item both = combine(items[lane], SHARED_ITEM(lane, slot + (is_there ? k * apart * neighbour : 0u)));
                items[lane] = chosen(is_there, both, items[lane]);
            }
        }
    }
}

#ifdef LAST_BLOCK

TENSOR_DECLARATION(3, partialsBuffer, RESULT, partials_ptr, partials_shift, RESULT_SHIFT, coherent);
TENSOR_DECLARATION(4, countersBuffer, uint, counters_ptr, counters_shift, 2, coherent);
#ifdef ACROSS  // either way, neighbouring invocations touch neighbouring results
#define PARTIAL(part, lane) partials_ptr[((part) * uint(RESULTS) + uint(lane)) * outputs + target]
#else
#define PARTIAL(part, lane) partials_ptr[target * parts + (part)]
#endif
shared bool is_last[LOCAL_SIZE_X];

// Last-block reduction. Thread 0 writes the partial result and increments an atomic counter. If that
// was the output's last part, its threads load all partial results, and the function returns true.
// No work group waits for another, and the order of the sum does not depend on which finishes last.
bool reduce_if_last(inout Item items[ITEMS], uint thread, uint neighbour, uint target, uint part)
{
    uint leader = gl_LocalInvocationIndex - thread * neighbour;
    if (thread == 0u) {
        bool is_own = target < outputs && part < parts;
        if (is_own) {
            for (int lane = 0; lane < RESULTS; ++lane) PARTIAL(part, lane) = to_words(items[lane]);
            memoryBarrierBuffer();
            is_own = atomicAdd(counters_ptr[target], 1u) == parts - 1u;
            if (is_own) atomicExchange(counters_ptr[target], 0u);  // for the next dispatch
            memoryBarrierBuffer();
        }
        is_last[leader] = is_own;
    }
    memoryBarrierShared();
    barrier();
    if (!is_last[leader]) return false;
    for (int lane = 0; lane < RESULTS; ++lane) items[lane] = NEUTRAL;
    for (uint first = thread; first < parts; first += 4u << thread_shift) {
        for (uint k = 0u; k < 4u; ++k) for (int lane = 0; lane < RESULTS; ++lane) {  // in flight together
            uint other = first + (k << thread_shift);
            Item found = from_words(widen(PARTIAL(min(other, parts - 1u), lane)));
            items[lane] = combine(items[lane], chosen(other < parts, found, NEUTRAL));
        }
    }
    return true;
}

#endif
