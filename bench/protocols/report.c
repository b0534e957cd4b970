/* A status report: a cascade that encodes one tagged field after another. */
#include "protocol.h"

int report(struct link *link, unsigned channel, int value) {
    put(link, 0x101, link->control[0], 12);
    put(link, 0x102, link->control[3], 16);
    put(link, 0x105, link->control[1], 20);
    put(link, 0x10a, link->timers[2], 14);
    put(link, 0x10b, link->timers[0], 14);
    put(link, 0x110, link->errors, 8);
    put(link, 0x111, link->received, 24);
    put(link, 0x120, link->control[7], 23);
    put(link, 0x121, link->control[5], 10);
    put(link, 0x133, link->timers[7], 13);
    put(link, 0x134, link->timers[4], 13);
    put(link, 0x140, link->state, 4);
    put(link, 0x152, link->control[2], 16);
    put(link, 0x153, link->control[6], 17);
    put(link, 0x160, link->changed, 8);
    put(link, 0x171, link->timers[5], 15);
    return channel + value;
}
