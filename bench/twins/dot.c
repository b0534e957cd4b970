#include <stdint.h>

int32_t dot(const int16_t *x, const int16_t *h, int n) {
  int32_t sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * h[i];
  return sum;
}
