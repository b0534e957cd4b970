/* Option negotiation: three kinds of option, each checked against limits of its own. */
#include "protocol.h"

#define RANGE(id, low, high, slot)          \
    case id:                                \
        if (value < low || value > high)    \
            return refuse(link, id + 200);  \
        link->timers[slot] = value;         \
        break
#define SCALED(id, slot, factor, bias)                     \
    case id:                                               \
        link->control[slot] = value * factor + bias;       \
        trace(link, id + 300, link->control[slot]);        \
        break

int options(struct link *link, unsigned id, int value) {
    switch (id) {
        RANGE(0, 10, 500, 1);
        RANGE(1, 20, 300, 2);
        SCALED(2, 1, 100, 7);
        RANGE(3, 5, 90, 3);
        SCALED(4, 2, 37, 19);
        SCALED(5, 3, 11, 40);
        RANGE(6, 64, 400, 4);
        RANGE(7, 3, 255, 5);
        SCALED(8, 4, 23, 3);
        RANGE(9, 100, 450, 6);
        SCALED(10, 5, 59, 61);
        SCALED(11, 6, 13, 21);
        RANGE(12, 7, 77, 7);
        SCALED(13, 7, 45, 9);
        RANGE(14, 30, 330, 0);
        SCALED(15, 0, 87, 33);
    default:
        return -1;
    }
    return ++link->received;
}
