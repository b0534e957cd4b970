; The negation may be written with a zero, and the only operation that makes one reads a later value.
; ppca -O3
        .linear
        .reg d a, b, k, n
        .dummy unused
f:      .entry b, k, n
next:   a = -b
        b = a - (k >>s 4)
        unused = b - b
        n = n - 1
        br =[gt] next
        br = iprs
        .uexit a, b
