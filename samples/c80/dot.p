; The dot product of two vectors of n halfwords, n > 0.
        .linear
        .reg la x
        .reg ga h
        .reg d  n, a, b, product, sum
dot:    .entry a0, a8, d1
        x = a0
        h = a8
        n = d1
        sum = 0
next:   a =h *x++
        b =h *h++
        product = a * b
        sum = sum + product
        n = n - 1
        br =[nz] next
        d5 = sum
        br = iprs
        .uexit d5
