#include "k.h"
void blur(const u8 *restrict in, u8 *restrict out, int stride, int n, int rows) {
  for (int y = 0; y < rows; y++, in += stride, out += stride) {
    const V *top = (const V *)in, *middle = (const V *)(in + stride), *bottom = (const V *)(in + 2 * stride);
    V *to = (V *)out, a = *top++, b = *middle++, c = *bottom++;
    W sums = Q6_Wh_vmpyacc_WhVubRb(Q6_Wh_vadd_VubVub(a, c), b, 0x02020202);
    for (int x = 0; x < n; x++) {
      a = *top++, b = *middle++, c = *bottom++;
      W next = Q6_Wh_vmpyacc_WhVubRb(Q6_Wh_vadd_VubVub(a, c), b, 0x02020202);
      V even2 = Q6_V_valign_VVI(LO(next), LO(sums), 2), odd2 = Q6_V_valign_VVI(HI(next), HI(sums), 2);
      V shared = ADD(HI(sums), even2), even = ADD(ADD(LO(sums), HI(sums)), shared), odd = ADD(ADD(even2, odd2), shared);
      *to++ = Q6_Vub_vasr_VhVhR_rnd_sat(odd, even, 4);
      sums = next;
    }
  }
}
