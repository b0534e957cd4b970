; The EALU operation is the same on every trip, but the rounded multiply cannot issue without it.
; ppca -O2
        .linear
        .reg d a, b, n, t, sum
f:      .entry a, b, n
        sum = b
        d0 = word
next:   t = ealu(word: a + (a << 3)) || sum =r sum * a
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit sum, t
