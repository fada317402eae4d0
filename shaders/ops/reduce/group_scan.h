// A scan across threads of a work group, through shared memory.
//
// Defines: SCAN_TYPE, SCAN_IDENTITY, and SCAN_COMBINE(earlier, later).

#ifndef GB_GROUP_SCAN_H
#define GB_GROUP_SCAN_H

// Each step reads one side and writes the other, so it needs only one barrier.
shared SCAN_TYPE scanned[2][LOCAL_SIZE_X];

// An exclusive scan among `threads` threads that are 1 << shift apart; this one is number `thread`. The
// whole group has to call this, and to pass a barrier before it does so again.
SCAN_TYPE scan_threads(SCAN_TYPE own, uint thread, uint threads, uint shift, out SCAN_TYPE total)
{
    uint slot = gl_LocalInvocationIndex, side = 0u;
    scanned[0][slot] = own;
    memoryBarrierShared();
    barrier();
    for (uint gap = 1u; gap < threads; gap *= 4u) {
        for (uint k = 1u; k < 4u; ++k) {
            if (thread >= k * gap) own = SCAN_COMBINE(scanned[side][slot - (k * gap << shift)], own);
        }
        side ^= 1u;
        scanned[side][slot] = own;
        memoryBarrierShared();
        barrier();
    }
    total = scanned[side][slot | threads - 1u << shift];
    return thread == 0u ? SCAN_IDENTITY : scanned[side][slot - (1u << shift)];
}

#endif
