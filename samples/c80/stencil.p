; Take each bit from one image or the other, as a third says. One input must be the result's companion.
        .linear
        .reg la front, back
        .reg ga mask, to
        .reg d  words, a, b, chosen, merged
stencil:
        .entry front, back, mask, to, words
        .restrict front, back, mask, to
next:   a = *front++
        b = *back++
        chosen = *mask++
        merged = (a & chosen) | (b & ~chosen)
        *to++ = merged
        words = words - 1
        br =[nz] next
        br = iprs
        .uexit
