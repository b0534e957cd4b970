#include <stdint.h>
#include <stdlib.h>

int sad(const uint8_t *block, const uint8_t *window, int stride) {
  int sum = 0;
  for (int y = 0; y < 16; y++)
    for (int x = 0; x < 16; x++) sum += abs(block[16 * y + x] - window[stride * y + x]);
  return sum;
}
