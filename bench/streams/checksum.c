#include "k.h"
u32 checksum(const u16 *restrict words, int n) {
  u32 sum = 0;
  for (int i = 0; i < n; i++) sum += words[i];
  return (sum >> 16) + (sum & 0xffff);
}
