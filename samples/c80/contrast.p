; Scale n halfwords by a Q15 gain with rounding, and return their sum from before.
        .linear
        .reg la from
        .reg ga to
        .reg d  n, gain, value, scaled, sum
contrast:
        .entry from, to, n, gain
        .restrict from, to
        d0 = TOTAL
        sum = 0
next:   value =h *from++
        scaled =r (value * gain) << 1
        || sum = ealu(TOTAL: sum + value)
        scaled =sh1 scaled
        *to++ =h scaled
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit sum
