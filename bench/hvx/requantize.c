#include "k.h"
void requantize(const i32 *restrict in, u8 *restrict out, int n, int scale, int shift, int zero) {
  const V *from = (const V *)in;
  V *to = (V *)out, factor = Q6_V_vsplat_R(scale), offset = Q6_Vh_vsplat_R(zero), y[4];
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < 4; k++) {
      V x = *from++;
      y[k] = Q6_Vw_vasr_VwR(Q6_Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift(Q6_Vw_vmpye_VwVuh(x, factor), x, factor), shift);
    }
    V low = Q6_Vh_vadd_VhVh_sat(Q6_Vh_vpack_VwVw_sat(y[1], y[0]), offset);
    *to++ = Q6_Vub_vpack_VhVh_sat(Q6_Vh_vadd_VhVh_sat(Q6_Vh_vpack_VwVw_sat(y[3], y[2]), offset), low);
  }
}
