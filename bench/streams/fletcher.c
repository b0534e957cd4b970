#include "k.h"
u32 fletcher(const u8 *restrict bytes, int n) {
  u32 low = 1, high = 0;
  for (int i = 0; i < n; i++) { low += bytes[i]; high += low; }
  return high << 16 | (low & 0xffff);
}
