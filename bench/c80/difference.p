; The absolute difference of two images of n pixels.
        .linear
        .reg la first
        .reg ga second, to
        .reg d  n, a, b, distance
difference:
        .entry first, second, to, n
        .restrict first, second, to
next:   a =ub *first++
        b =ub *second++
        distance = a - b
        distance =[lt] b - a
        *to++ =b distance
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
