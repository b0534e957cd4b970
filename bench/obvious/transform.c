#include "k.h"
/* n points through a 3 by 3 matrix in Q12. */
void transform(const i16 *restrict matrix, const i16 *restrict in, i16 *restrict out, int n) {
  for (int i = 0; i < n; i++, in += 3)
    for (int row = 0; row < 3; row++) {
      int sum = 0;
      for (int column = 0; column < 3; column++) sum += matrix[3 * row + column] * in[column];
      *out++ = sum >> 12;
    }
}
