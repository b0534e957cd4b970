#include "k.h"
void gradient(const u8 *restrict row, const u8 *restrict below, u8 *restrict out, int n) {
  for (int i = 0; i < n; i++) {
    int sum = __builtin_abs(row[i + 1] - row[i]) + __builtin_abs(below[i] - row[i]);
    out[i] = sum > 255 ? 255 : sum;
  }
}
