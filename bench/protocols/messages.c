/* A link layer's dispatcher: each type of message has a handler, a state to enter and a timer to start. */
#include "protocol.h"

#define ON(type, handler, next, timer, ticks) \
    case type:                                \
        link->state = next;                   \
        link->timers[timer] = ticks;          \
        result = handler(link, value, type * 3 + 100); \
        break

int messages(struct link *link, unsigned type, int value) {
    int result;
    switch (type) {
        ON(0, on_open, 1, 0, 300);
        ON(1, on_accept, 2, 1, 1200);
        ON(2, on_reject, 0, 2, 50);
        ON(3, on_data, 3, 3, 4000);
        ON(4, on_ack, 3, 1, 250);
        ON(5, on_close, 7, 0, 900);
        ON(6, on_data, 4, 5, 2500);
        ON(7, on_reject, 9, 6, 75);
        ON(8, on_ack, 5, 7, 640);
        ON(9, on_open, 6, 2, 1800);
        ON(10, on_accept, 8, 4, 30);
        ON(11, on_close, 0, 3, 10000);
        ON(13, on_data, 11, 6, 512);
        ON(14, on_ack, 12, 5, 128);
        ON(15, on_reject, 10, 4, 7000);
        ON(16, on_open, 13, 7, 333);
        ON(17, on_close, 14, 1, 20);
        ON(18, on_accept, 15, 0, 1500);
    default:
        link->errors++;
        return -1;
    }
    link->received++;
    return result;
}
