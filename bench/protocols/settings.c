/* A modem's configuration commands: each sets or reads one bit field of a control register. */
#include "protocol.h"

#define MASK(width) ((1u << width) - 1)
#define FIELD(id, word, shift, width)                                                                   \
    case 2 * id:                                                                                        \
        link->control[word] = (link->control[word] & ~(MASK(width) << shift)) | (value & MASK(width)) << shift; \
        link->changed |= 1u << id;                                                                      \
        trace(link, id + 0x140, link->control[word]);                                                   \
        return 0;                                                                                       \
    case 2 * id + 1:                                                                                    \
        put(link, id + 0x180, link->control[word] >> shift & MASK(width), width);                       \
        return 1

int settings(struct link *link, unsigned command, int value) {
    switch (command) {
        FIELD(0, 0, 1, 3);
        FIELD(1, 0, 4, 5);
        FIELD(2, 0, 9, 7);
        FIELD(3, 1, 2, 2);
        FIELD(4, 1, 4, 10);
        FIELD(5, 1, 14, 6);
        FIELD(6, 2, 3, 4);
        FIELD(7, 2, 7, 9);
        FIELD(8, 3, 1, 12);
        FIELD(9, 3, 13, 3);
        FIELD(10, 4, 5, 5);
        FIELD(11, 4, 10, 11);
        FIELD(12, 5, 2, 6);
        FIELD(13, 5, 8, 2);
        FIELD(14, 6, 6, 7);
        FIELD(15, 7, 10, 13);
    }
    return -1;
}
