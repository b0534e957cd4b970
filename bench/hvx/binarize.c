#include "k.h"
void binarize(const u8 *restrict in, u8 *restrict out, int bytes, int level) {
  const V *from = (const V *)in, limit = Q6_Vb_vsplat_R(level), black = Q6_V_vzero(), white = Q6_V_vnot_V(black);
  V *to = (V *)out;
  for (int i = 0; i < (bytes - 1) >> 7; i++) *to++ = Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(*from++, limit), white, black);
  Q6_vmem_QRIV(Q6_Q_vsetq2_R(bytes), to, Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(*from, limit), white, black));
}
