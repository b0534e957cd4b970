; A filter with Q15 coefficients: y[i] = (h[0]*x[i] + .. + h[taps-1]*x[i+taps-1]) >> 15, for i below n.
; The outer loop ends in a branch, and the inner one is a zero-overhead loop.
        .linear
        .reg la x, window
        .reg ga h, tap, y
        .reg d  n, taps, a, b, product, sum
fir:    .entry x, h, y, n, taps
        .restrict x, h, y
output: le2 = last
        sum = 0
        lrs2 = taps - 1         ; the body starts at the third word from here
        window = x
        tap = h
term:   a =h *window++
        b =h *tap++
        product = a * b
last:   sum = sum + product
        sum = sum >>s 15
        *y++ =h sum
        x = x + 2
        n = n - 1
        br =[nz] output
        br = iprs
        .uexit
