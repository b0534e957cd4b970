; The brighter of two images at each of n pixels.
        .linear
        .reg la first, to
        .reg ga second
        .reg d  n, a, b
maximum:
        .entry first, second, to, n
        .restrict first, second, to
next:   a =ub *first++
        b =ub *second++
        a15 = a - b
        a =[lt] b
        *to++ =b a
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
