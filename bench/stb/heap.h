/* An allocator that never frees, for one file of a program to include. */
#include <string.h>

static long long heap[1 << 17];
static size_t used;

void *malloc(size_t size) {
  size_t first = used;
  used += (size + 7) / 8;
  return used <= sizeof heap / 8 ? heap + first : 0;
}

void *realloc(void *old, size_t size) {
  void *block = malloc(size);
  return block && old ? memcpy(block, old, size) : block;
}

void free(void *block) {}
int abs(int x) { return x < 0 ? -x : x; }
