; Blend n pixels of two images: (front * alpha + back * (256 - alpha) + 128) >> 8, alpha from 0 to 256.
        .linear
        .reg la front, to
        .reg ga back
        .reg d  n, alpha, rest, half, a, b
blend:  .entry front, back, to, n, alpha
        .restrict front, back, to
        rest = 256 - alpha
        half = 128
next:   a =ub *front++
        b =ub *back++
        a =u a * alpha
        b =u b * rest
        a = a + b
        a = a + half
        a = a >>u 8
        *to++ =b a
        n = n - 1
        br =[gt] next
        br = iprs
        .uexit
