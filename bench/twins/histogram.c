#include <stdint.h>

void histogram(const uint8_t *restrict from, uint32_t *restrict bins, int n) {
  for (int i = 0; i < n; i++) bins[from[i]]++;
}
