#include "k.h"
/* The schoolbook product of two numbers of n words. The first n words of `product` are zero. */
void bignum(u32 *product, const u32 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++) {
    u32 factor = a[i], carry = 0;
    for (int j = 0; j < n; j++) {
      u64 sum = (u64)factor * b[j] + product[i + j] + carry;
      product[i + j] = sum;
      carry = sum >> 32;
    }
    product[i + n] = carry;
  }
}
