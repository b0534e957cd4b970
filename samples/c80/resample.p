; Scale a row to n pixels by linear interpolation. `step` is the distance between results, in Q8.
        .linear
        .reg la from, near
        .reg ga to
        .reg d  n, step, position, whole, fraction, a, b
resample:
        .entry from, to, n, step
        .restrict from, to
        position = 0
next:   whole = position >>u 8
        near = from + whole
        fraction = position & %8
        a =ub *near
        b =ub *(near + 1)
        b = b - a
        b = b * fraction
        a = a + (b >>s 8)
        *to++ =b a
        position = position + step
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
