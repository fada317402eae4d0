// A sum or an extreme over a team of invocations, with the same bits in every member.
//
// Defines: TEAM, its members, which are a power of two; and APART, the invocations from one member
// to the next, if they are not neighbours.

#ifndef GB_TEAM_H
#define GB_TEAM_H

#ifndef APART
#define APART 1
#endif
#define OWN_MEMBER (gl_LocalInvocationIndex / uint(APART) % uint(TEAM))

#define PLUS(a, b) (a + b)

// In a larger team these first take a share each, so that no member reads what all have posted.
#define GATHERERS (TEAM <= 8 ? TEAM : TEAM == 16 ? 4 : TEAM <= 64 ? 8 : 16)

// `posted` is a shared array with an element for each invocation. Giving each use an array of its
// own saves a barrier between them.
#if TEAM == 1
#define ACROSS_TEAM(own, combine, posted)
#else
#define ACROSS_TEAM(own, combine, posted) {                                          \
    uint slot = gl_LocalInvocationIndex, leader = slot - OWN_MEMBER * uint(APART);   \
    posted[slot] = own;                                                              \
    memoryBarrierShared();                                                           \
    barrier();                                                                       \
    if (TEAM > GATHERERS) {                                                          \
        if (OWN_MEMBER < uint(GATHERERS)) {                                          \
            for (int k = GATHERERS; k < TEAM; k += GATHERERS) {                      \
                own = combine(own, posted[slot + uint(k * APART)]);                  \
            }                                                                        \
            posted[slot] = own;                                                      \
        }                                                                            \
        memoryBarrierShared();                                                       \
        barrier();                                                                   \
    }                                                                                \
    own = posted[leader];                                                            \
    for (int k = 1; k < GATHERERS; ++k) own = combine(own, posted[leader + uint(k * APART)]); }
#endif

#endif
