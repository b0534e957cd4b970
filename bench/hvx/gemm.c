#include "k.h"
void gemm(const i8 *restrict a, const u8 *restrict b, i32 *restrict c, int rows, int depth) {
  V *to = (V *)c;
  for (int row = 0; row < rows; row += 4, a += 4 * depth) {
    const V *from = (const V *)b;
    V zero = Q6_V_vzero(), sums[4] = {zero, zero, zero, zero};
    for (int k = 0; k < depth; k += 8) {
      V first = *from++, second = *from++;
      for (int i = 0; i < 4; i++) {
        i64 x = *(const i64 *)(a + i * depth + k);
        sums[i] = Q6_Vw_vrmpyacc_VwVubRb(Q6_Vw_vrmpyacc_VwVubRb(sums[i], first, x), second, x >> 32);
      }
    }
    for (int i = 0; i < 4; i++) *to++ = sums[i];
  }
}
