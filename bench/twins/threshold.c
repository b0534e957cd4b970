#include <stdint.h>

void threshold(const uint8_t *from, uint8_t *to, int n, int level) {
  for (int i = 0; i < n; i++) to[i] = from[i] > level ? 255 : 0;
}
