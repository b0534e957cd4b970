#include "k.h"
void lookup(const u8 *restrict in, u8 *restrict out, const u8 *restrict table, int n) {
  const V *from = (const V *)in, low = Q6_Vb_vshuff_Vb(((const V *)table)[0]), high = Q6_Vb_vshuff_Vb(((const V *)table)[1]);
  V *to = (V *)out;
  for (int i = 0; i < n; i++) {
    V x = *from++, y = Q6_Vb_vlut32_VbVbI(x, low, 0);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, low, 1);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, low, 2);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, low, 3);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, high, 4);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, high, 5);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, high, 6);
    y = Q6_Vb_vlut32or_VbVbVbI(y, x, high, 7);
    *to++ = y;
  }
}
