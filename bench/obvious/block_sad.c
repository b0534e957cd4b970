#include "k.h"
/* A block 16 pixels wide. */
u32 block_sad(const u8 *a, int a_stride, const u8 *b, int b_stride, int rows) {
  u32 sum = 0;
  for (int y = 0; y < rows; y++, a += a_stride, b += b_stride)
    for (int x = 0; x < 16; x++) {
      int d = a[x] - b[x];
      if (d < 0) d = -d;
      sum += d;
    }
  return sum;
}
