#include "k.h"
u32 error(const u8 *restrict a, const u8 *restrict b, int n) {
  u32 sum = 0;
  for (int i = 0; i < n; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}
