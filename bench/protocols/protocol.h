/* What the protocol routines share. driver.c defines the functions. */
struct link {
    int state, errors, received, changed;
    int timers[8];
    unsigned control[8];
};

int on_open(struct link *, int, int), on_accept(struct link *, int, int), on_reject(struct link *, int, int);
int on_data(struct link *, int, int), on_ack(struct link *, int, int), on_close(struct link *, int, int);
int refuse(struct link *, int);
void trace(struct link *, int, int);
void put(struct link *, int, int, int);
