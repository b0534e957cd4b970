/* Calls ROUTINE with every selector, those out of range too, and prints all that it does. */
#include "protocol.h"

long write(int, const void *, unsigned long);
int ROUTINE(struct link *, unsigned, int);

static struct link link;

static int record(int who, int a, int b, int c) {
    int words[] = {who, a, b, c};
    write(1, words, sizeof words);
    return who * 1000 + a * 7 + b;
}

int on_open(struct link *l, int a, int b) { return record(1, a, b, l->state); }
int on_accept(struct link *l, int a, int b) { return record(2, a, b, l->state); }
int on_reject(struct link *l, int a, int b) { return record(3, a, b, l->state); }
int on_data(struct link *l, int a, int b) { return record(4, a, b, l->state); }
int on_ack(struct link *l, int a, int b) { return record(5, a, b, l->state); }
int on_close(struct link *l, int a, int b) { return record(6, a, b, l->state); }
int refuse(struct link *l, int code) { return record(7, code, 0, l->errors++); }
void trace(struct link *l, int code, int value) { record(8, code, value, l->changed); }
void put(struct link *l, int tag, int value, int bits) { l->received += record(9, tag, value, bits); }

int main(void) {
    static const int values[] = {0, 4, 70, 280, 480, -3, 0x12345678};
    for (int i = 0; i < 8; i++)
        link.timers[i] = 11 * i + 1, link.control[i] = 0x9e3779b9u * (i + 1);
    for (int selector = -2; selector < 40; selector++)
        for (int i = 0; i < 7; i++) {
            record(0, ROUTINE(&link, selector, values[i]), selector, 0);
            write(1, &link, sizeof link);
        }
    return 0;
}
