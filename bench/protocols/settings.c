/* A modem's configuration command: each parameter is a bit field of one control register. */
#include "protocol.h"

#define FIELD(id, word, shift, width)                                                        \
    case id:                                                                                 \
        link->control[word] = (link->control[word] & ~(((1u << width) - 1) << shift)) |      \
                              (value & ((1u << width) - 1)) << shift;                        \
        link->changed |= 1u << word;                                                         \
        trace(link, id + 0x140, link->control[word]);                                        \
        return 0

int settings(struct link *link, unsigned id, int value) {
    switch (id) {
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
        FIELD(15, 6, 13, 4);
        FIELD(16, 7, 1, 9);
        FIELD(17, 7, 10, 13);
    }
    return -1;
}
