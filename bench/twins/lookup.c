#include <stdint.h>

void lookup(const uint8_t *restrict from, const uint8_t *restrict table, uint8_t *restrict to, int n) {
  for (int i = 0; i < n; i++) to[i] = table[from[i]];
}
