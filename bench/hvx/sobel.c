#include "k.h"
void sobel(const u8 *restrict in, u8 *restrict out, int stride, int n, int rows) {
  for (int y = 0; y < rows; y++, in += stride, out += stride) {
    const V *top = (const V *)in, *middle = (const V *)(in + stride), *bottom = (const V *)(in + 2 * stride);
    V *to = (V *)out, a = *top++, b = *middle++, c = *bottom++;
    W sums = Q6_Wh_vmpyacc_WhVubRb(Q6_Wh_vadd_VubVub(a, c), b, 0x02020202), slopes = Q6_Wh_vsub_VubVub(c, a);
    for (int x = 0; x < n; x++) {
      a = *top++, b = *middle++, c = *bottom++;
      W next_sums = Q6_Wh_vmpyacc_WhVubRb(Q6_Wh_vadd_VubVub(a, c), b, 0x02020202), next_slopes = Q6_Wh_vsub_VubVub(c, a);
      V across_even = Q6_Vuh_vabsdiff_VhVh(Q6_V_valign_VVI(LO(next_sums), LO(sums), 2), LO(sums));
      V across_odd = Q6_Vuh_vabsdiff_VhVh(Q6_V_valign_VVI(HI(next_sums), HI(sums), 2), HI(sums));
      V even2 = Q6_V_valign_VVI(LO(next_slopes), LO(slopes), 2), odd2 = Q6_V_valign_VVI(HI(next_slopes), HI(slopes), 2);
      V shared = ADD(HI(slopes), even2), even = ADD(ADD(LO(slopes), HI(slopes)), shared), odd = ADD(ADD(even2, odd2), shared);
      *to++ = Q6_Vub_vsat_VhVh(ADD(Q6_Vh_vabs_Vh(odd), across_odd), ADD(Q6_Vh_vabs_Vh(even), across_even));
      sums = next_sums, slopes = next_slopes;
    }
  }
}
