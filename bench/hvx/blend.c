#include "k.h"
void blend(const u8 *restrict a, const u8 *restrict b, const u8 *restrict alpha, u8 *restrict out, int n) {
  for (int i = 0; i < n; i++) {
    V weight = ((const V *)alpha)[i];
    W sums = Q6_Wuh_vmpy_VubVub(((const V *)a)[i], weight);
    sums = Q6_Wuh_vmpyacc_WuhVubVub(sums, ((const V *)b)[i], Q6_V_vnot_V(weight));
    ((V *)out)[i] = Q6_Vub_vround_VuhVuh_sat(HI(sums), LO(sums));
  }
}
