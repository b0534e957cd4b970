/* Runs every kernel once, on rows of 1,920 pixels, and prints one checksum for each. */
#include "k.h"
#include "../driver.h"
enum { N = 15, ROWS = 8, STRIDE = 128 * (N + 1), ALL = N * ROWS, BYTES = 128 * ALL };
BUFFER(u8, A, 4 * BYTES); BUFFER(u8, B, BYTES); BUFFER(u8, C, BYTES); BUFFER(u8, O, STRIDE * ROWS);
int main(void) {
  for (int i = 0; i < 4 * BYTES; i++) A[i] = rnd();
  for (int i = 0; i < BYTES; i++) { B[i] = rnd(); C[i] = rnd(); }
  blur(A, O, STRIDE, N, ROWS); show("blur", sum(O, STRIDE * ROWS));
  sobel(A, O, STRIDE, N, ROWS); show("sobel", sum(O, STRIDE * ROWS));
  median(A, O, STRIDE, N, ROWS); show("median", sum(O, STRIDE * ROWS));
  gemm((const i8 *)A, B, (i32 *)O, 32, 256); show("gemm", sum(O, 32 * 128));
  requantize((const i32 *)A, O, ALL, 0x5a827999, 22, 100); show("requantize", sum(O, BYTES));
  maxpool(A, O, N, ROWS); show("maxpool", sum(O, BYTES));
  gray(A, O, ALL); show("gray", sum(O, BYTES));
  lookup(A, O, B, ALL); show("lookup", sum(O, BYTES));
  blend(A, B, C, O, ALL); show("blend", sum(O, BYTES));
  show("correlate", correlate((const i16 *)A, (const i16 *)B, ALL));
  binarize(A, O, BYTES - 50, 99); show("binarize", sum(O, BYTES));
  return 0;
}
