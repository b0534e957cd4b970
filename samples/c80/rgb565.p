; Pack n pixels of a word each, 0x00RRGGBB, into halfwords with 5 bits of red, 6 of green and 5 of blue.
        .linear
        .reg la from
        .reg ga to
        .reg d  n, pixel, field, packed
rgb565: .entry from, to, n
        .restrict from, to
next:   pixel = *from++
        packed = pixel >>u 8
        field = pixel >>u 5
        packed = (packed & ~%11) | (field & %11)
        field = pixel >>u 3
        packed = (packed & ~%5) | (field & %5)
        *to++ =h packed
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
