#include "k.h"
void gray(const u8 *restrict rgba, u8 *restrict out, int n) {
  const V *from = (const V *)rgba;
  V *to = (V *)out, y[4];
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < 4; k++) y[k] = Q6_Vuw_vrmpy_VubRub(*from++, 0x001d964d);
    *to++ = Q6_Vb_vpacko_VhVh(Q6_Vh_vpacke_VwVw(y[3], y[2]), Q6_Vh_vpacke_VwVw(y[1], y[0]));
  }
}
