#include "k.h"
/* Levenshtein's, between strings that are not empty. `row` starts as 1 to n. */
int distance(const u8 *a, int m, const u8 *b, int n, i32 *row) {
  int left = 0;
  for (int i = 0; i < m; i++) {
    int letter = a[i], diagonal = i;
    left = i + 1;
    for (int j = 0; j < n; j++) {
      int above = row[j];
      if (letter != b[j]) diagonal++;
      if (above < left) left = above;
      left++;
      if (diagonal < left) left = diagonal;
      row[j] = left;
      diagonal = above;
    }
  }
  return left;
}
