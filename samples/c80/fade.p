; Darken pixels by gain / 256, four at a time. A split multiply makes two products of bytes, and takes its
; mode from d0, so it needs an EALU operation beside it.
        .linear
        .reg la from
        .reg ga to
        .reg d  words, gain, pixels, upper, low, high, third, byte
fade:   .entry from, to, words, gain
        .restrict from, to
        d0 = UPPER
        gain =rb gain
next:   pixels = *from++
        low =um pixels * gain
        || upper = ealu(UPPER: pixels >>u 16)
        high =um upper * gain
        || third = ealu(UPPER: low >>u 16)
        byte =ub3 high
        *to++ =b byte
        byte =ub1 high
        *to++ =b byte
        byte =ub1 third
        *to++ =b byte
        byte =ub1 low
        *to++ =b byte
        words = words - 1
        br =[nz] next
        br = iprs
        .uexit
