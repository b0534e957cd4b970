#include "mixing.h"

/* Some of these are named as registers or keywords are. */
static const int16_t table[8] = {3, -1, 4, -1, 5, -9, 2, 6};
static const char *const words[] = {"zero", "", "a \"quoted\"; one\n", "// three"};
static struct { int8_t a; int64_t b; const int16_t *c; uint8_t d[3]; } r0[2] = {{1, -2, table + 3, {7}}, {0, 1ll << 40, table}};
static volatile uint32_t sp;
uint16_t counts[300];

static int weight(uint32_t n) {
  switch (n & 7) { case 0: return 12; case 1: return -7; case 2: return 99; case 3: return 5; case 6: return 1000; }
  return 3;
}

uint32_t run(uint32_t br, uint32_t call) {
  uint32_t sum = 1, pc = br & 1, d1 = call >> 3;
  for (int i = 0; i < 300; i++) counts[i] = i ^ br;
  counts[call & 255]++;
  for (const char *c = words[br & 3]; *c; c++) MIX(*c);
  sp = call, sp += br;
  MIX(table[call & 7]); MIX(r0[pc].a); MIX64(r0[pc].b); MIX(*r0[pc].c); MIX(r0[pc].d[d1 & 1]); MIX(sp);
  MIX(counts[d1 & 255]); MIX(weight(d1));
  return sum;
}
