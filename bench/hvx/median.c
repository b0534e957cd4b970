#include "k.h"
void median(const u8 *restrict in, u8 *restrict out, int stride, int n, int rows) {
  for (int y = 0; y < rows; y++, in += stride, out += stride) {
    const V *top = (const V *)in, *middle = (const V *)(in + stride), *bottom = (const V *)(in + 2 * stride);
    V *to = (V *)out, a = *top++, b = *middle++, c = *bottom++;
    V t = MAX(MIN(a, b), c), low = MIN(MIN(a, b), c), mid = MIN(MAX(a, b), t), high = MAX(MAX(a, b), t);
    for (int x = 0; x < n; x++) {
      a = *top++, b = *middle++, c = *bottom++;
      t = MAX(MIN(a, b), c);
      V next_low = MIN(MIN(a, b), c), next_mid = MIN(MAX(a, b), t), next_high = MAX(MAX(a, b), t);
      a = MAX(MAX(low, Q6_V_valign_VVI(next_low, low, 1)), Q6_V_valign_VVI(next_low, low, 2));
      c = MIN(MIN(high, Q6_V_valign_VVI(next_high, high, 1)), Q6_V_valign_VVI(next_high, high, 2));
      t = Q6_V_valign_VVI(next_mid, mid, 1);
      b = MAX(MIN(MAX(mid, t), Q6_V_valign_VVI(next_mid, mid, 2)), MIN(mid, t));
      *to++ = MAX(MIN(MAX(a, b), c), MIN(a, b));
      low = next_low, mid = next_mid, high = next_high;
    }
  }
}
