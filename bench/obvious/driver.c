/* Runs every kernel and prints one checksum for each. */
#include "k.h"
#include "../driver.h"
static i16 A[1024], B[1024], Y[1024], OLD[32], NEW[32]; static u8 P[1024], Q[1024], O[1024];
static u32 U[32], V[32], W[64], D[64]; static i32 IMAGE[1024], ROW[48];
static u16 STEPS[89]; static i8 SIGNS[32];
static const i8 ADJUST[16] = {-1, -1, -1, -1, 2, 4, 6, 8, -1, -1, -1, -1, 2, 4, 6, 8};
static void fill(void) { for (int i = 0; i < 1024; i++) Y[i] = (i16)rnd() >> 2; }
int main(void) {
  u32 total = 0;
  for (int i = 0; i < 1024; i++) { A[i] = rnd(); B[i] = (i16)rnd() >> 4; P[i] = rnd(); Q[i] = rnd(); IMAGE[i] = (i16)rnd(); }
  for (int i = 0; i < 32; i++) { U[i] = rnd() * 257; V[i] = rnd() * 263; SIGNS[i] = (rnd() >> 9 & 2) - 1; }
  for (int i = 0, step = 7 << 8; i < 89; i++, step += step / 10) STEPS[i] = step >> 8;
  total = adpcm(P, Y, 1024, STEPS, ADJUST); show("adpcm", total + sum(Y, 2048));
  fill(); fft(Y, A, 256); show("fft", sum(Y, 1024));
  fill(); ntt(Y, B); show("ntt", sum(Y, 512));
  total = 0;
  for (int i = 0; i < 4; i++) total += block_sad(P, 32, Q + 5 * i, 48, 16);
  show("block_sad", total);
  viterbi((const i8 *)P, SIGNS, OLD, NEW, D, 64); show("viterbi", sum(D, 256) + sum(OLD, 64));
  bignum(W, U, V, 32); show("bignum", sum(W, 256));
  fill(); clip(Y, 1024, -4000, 5000); show("clip", sum(Y, 2048));
  fill(); mix(Y, A, 1024, 9000); show("mix", sum(Y, 2048));
  show("peak", peak(A, 1024));
  columns(IMAGE, 32, 32, B); show("columns", sum(IMAGE, 4096));
  dither(P, O, 1024); show("dither", sum(O, 1024));
  total = keep(A, Y, 1024, -16000, 16000); show("keep", total + sum(Y, 2048));
  transform(B, A, Y, 256); show("transform", sum(Y, 1536));
  for (int i = 0; i < 48; i++) { ROW[i] = i + 1; O[i] = P[i] & 3; O[64 + i] = Q[i] & 3; }
  total = distance(O, 32, O + 64, 48, ROW); show("distance", total + sum(ROW, 192));
  widen(P, Y, 1024, 128, 200); show("widen", sum(Y, 2048));
  show("crc_bits", crc_bits(P, 256));
  return 0;
}
