/* The convolution of Charot and Messé's Figure 5. The arrays arrive as arguments, and the sum is returned. */
#define LENGTH 16

int convolution(const int *x, const int *h) {
  const int *px = x, *ph = &h[LENGTH - 1];
  int y = 0;
  for (int i = 0; i < LENGTH; ++i) y += *px++ * *ph--;
  return y;
}
