#include <stdint.h>

void fir(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict y, int n, int taps) {
  for (int i = 0; i < n; i++) {
    int32_t sum = 0;
    for (int j = 0; j < taps; j++) sum += x[i + j] * h[j];
    y[i] = sum >> 15;
  }
}
