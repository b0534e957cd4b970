; The absolute difference of two images, four pixels at a time, as for detecting motion.
BYTES   .set 0x24               ; sr: the ALU and the expander work on bytes
        .linear
        .reg la first
        .reg ga second, to
        .reg d  words, a, b, backward, forward, distance
difference:
        .entry first, second, to, words
        .restrict first, second, to
        sr = BYTES
next:   a = *first++
        b = *second++
        backward =m b - a
        forward =mc a - b
        distance = (forward & @mf) | (backward & ~@mf)
        *to++ = distance
        words = words - 1
        br =[nz] next
        br = iprs
        .uexit
