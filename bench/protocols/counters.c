/* A statistics query: each counter is scaled and clamped in its own way, and sent on by a tail call. */
#include "protocol.h"

#define COUNTER(id, member, shift, limit, handler) \
    case id: {                                     \
        int count = (link->member >> shift) + value; \
        return handler(link, count > limit ? limit : count, id * 5 + 70); \
    }

int counters(struct link *link, unsigned id, int value) {
    switch (id) {
        COUNTER(3, timers[0], 1, 100, on_data)
        COUNTER(4, timers[1], 2, 250, on_ack)
        COUNTER(5, timers[2], 3, 90, on_open)
        COUNTER(6, timers[3], 1, 300, on_close)
        COUNTER(7, timers[4], 4, 77, on_data)
        COUNTER(8, timers[5], 2, 400, on_accept)
        COUNTER(9, timers[6], 5, 128, on_reject)
        COUNTER(10, timers[7], 3, 64, on_ack)
        COUNTER(11, errors, 1, 99, on_open)
        COUNTER(12, received, 6, 500, on_close)
        COUNTER(14, changed, 2, 200, on_accept)
        COUNTER(15, timers[1], 7, 45, on_reject)
        COUNTER(16, timers[3], 4, 360, on_data)
        COUNTER(17, timers[5], 1, 180, on_ack)
        COUNTER(18, received, 3, 255, on_open)
        COUNTER(19, errors, 2, 31, on_close)
    }
    return refuse(link, id);
}
