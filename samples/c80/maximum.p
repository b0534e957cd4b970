; The brighter of two images at each pixel, four pixels at a time.
BYTES   .set 0x24               ; sr: the ALU and the expander work on bytes
        .linear
        .reg la first, to
        .reg ga second
        .reg d  words, a, b, brighter
unused  .dummy
maximum:
        .entry first, second, to, words
        .restrict first, second, to
        sr = BYTES
        le0 = last
        lrs0 = words - 1
        nop
        nop
next:   a = *first++
        b = *second++
        unused =mc a - b        ; a lane carries where a is at least b
        brighter = (a & @mf) | (b & ~@mf)
last:   *to++ = brighter
        br = iprs
        .uexit
