#include "k.h"
void maxpool(const u8 *restrict in, u8 *restrict out, int n, int rows) {
  const V *from = (const V *)in;
  V *to = (V *)out;
  for (int y = 0; y < rows; y++, from += 2 * n) {
    const V *below = from + 2 * n;
    for (int x = 0; x < n; x++, from += 2, below += 2) {
      W columns = Q6_W_vdeal_VVR(MAX(from[1], below[1]), MAX(from[0], below[0]), -1);
      *to++ = MAX(LO(columns), HI(columns));
    }
  }
}
