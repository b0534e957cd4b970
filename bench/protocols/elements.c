/* A message builder: a cascade of optional information elements, each present if its flag is set. */
#include "protocol.h"

#define OPTIONAL(flag, tag, member, bits) \
    if (flags & flag)                     \
    put(link, tag, link->member, bits)

int elements(struct link *link, unsigned flags, int value) {
    flags = flags * 0x9e37 ^ value;
    OPTIONAL(0x0001, 0x210, control[0], 12);
    OPTIONAL(0x0002, 0x213, control[3], 16);
    OPTIONAL(0x0004, 0x21a, timers[1], 20);
    OPTIONAL(0x0008, 0x224, timers[2], 14);
    OPTIONAL(0x0010, 0x225, errors, 8);
    OPTIONAL(0x0020, 0x231, received, 24);
    OPTIONAL(0x0040, 0x238, control[7], 23);
    OPTIONAL(0x0080, 0x240, control[5], 10);
    OPTIONAL(0x0100, 0x247, timers[7], 13);
    OPTIONAL(0x0200, 0x252, timers[4], 13);
    OPTIONAL(0x0400, 0x253, state, 4);
    OPTIONAL(0x0800, 0x261, control[2], 16);
    OPTIONAL(0x1000, 0x26c, control[6], 17);
    OPTIONAL(0x2000, 0x270, changed, 8);
    OPTIONAL(0x4000, 0x281, timers[5], 15);
    OPTIONAL(0x8000, 0x293, timers[0], 9);
    return link->received;
}
