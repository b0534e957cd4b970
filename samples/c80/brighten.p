; Add an amount to pixels, four at a time, and stop at 255. A lane that carries is filled with ones.
BYTES   .set 0x24               ; sr: the ALU and the expander work on bytes
        .linear
        .reg la from
        .reg ga to
        .reg d  words, amount, pixels
brighten:
        .entry from, to, words, amount
        .restrict from, to
        sr = BYTES
        amount =rb amount
next:   pixels = *from++
        pixels =mc pixels + amount
        pixels = pixels | @mf
        *to++ = pixels
        words = words - 1
        br =[nz] next
        br = iprs
        .uexit
