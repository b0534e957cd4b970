/* Runs every kernel and prints one checksum for each. */
#include "k.h"
#include "../driver.h"
BUFFER(i16, A, 1024); BUFFER(i16, B, 1024); BUFFER(i16, Y, 2048);
BUFFER(u8, P, 4096); BUFFER(u8, Q, 1024); BUFFER(u8, R, 1024); BUFFER(u8, O, 1024);
int main(void) {
  for (int i = 0; i < 1024; i++) { A[i] = rnd(); B[i] = (i16)rnd() >> 5; Q[i] = rnd(); R[i] = rnd() % 251; }
  for (int i = 0; i < 4096; i++) P[i] = rnd();
  grey(P, O, 1024); show("grey", sum(O, 1024));
  blend(P, Q, R, O, 1024); show("blend", sum(O, 1024));
  gradient(P, Q, O, 1024); show("gradient", sum(O, 1024));
  show("checksum", checksum((const u16 *)A, 1024));
  show("fletcher", fletcher(P, 1024));
  decimate(P, O, 1024); show("decimate", sum(O, 1024));
  gain(A, Y, 1024, 6000); show("gain", sum(Y, 2048));
  quantize(B, A, Y, 1024, 200); show("quantize", sum(Y, 2048));
  show("brightest", brightest(R, 1024));
  stereo(A, B, Y, 1024); show("stereo", sum(Y, 4096));
  pack565(P, (u16 *)Y, 1024); show("pack565", sum(Y, 2048));
  show("error", error(P, Q, 1024));
  return 0;
}
