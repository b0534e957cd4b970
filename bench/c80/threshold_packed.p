; samples/c80/threshold.p, four pixels at a time. A lane carries where the level is at least the pixel.
BYTES   .set 0x24
        .linear
        .reg la from
        .reg ga to
        .reg d  words, level, pixels
unused  .dummy
threshold:
        .entry from, to, words, level
        .restrict from, to
        sr = BYTES
        level =rb level
next:   pixels = *from++
        unused =mc level - pixels
        pixels = ~@mf
        *to++ = pixels
        words = words - 1
        br =[nz] next
        br = iprs
        .uexit
