#include "k.h"
i32 correlate(const i16 *restrict a, const i16 *restrict b, int n) {
  W sums = Q6_W_vzero();
  for (int i = 0; i < n; i++) sums = Q6_Ww_vmpyacc_WwVhVh(sums, ((const V *)a)[i], ((const V *)b)[i]);
  V x = Q6_Vw_vadd_VwVw(LO(sums), HI(sums));
  for (int bytes = 64; bytes >= 4; bytes /= 2) x = Q6_Vw_vadd_VwVw(x, Q6_V_vror_VR(x, bytes));
  return Q6_R_vextract_VR(x, 4);
}
