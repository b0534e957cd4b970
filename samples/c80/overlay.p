; Draw a sprite of 16-bit pixels over an image, two pixels at a time. The key colour is transparent.
HALVES  .set 0x2D               ; sr: the ALU and the expander work on halfwords
        .linear
        .reg la sprite
        .reg ga image
        .reg d  words, key, front, back, shown
unused  .dummy
overlay:
        .entry sprite, image, words, key
        .restrict sprite, image
        sr = HALVES
        key =rh key
next:   front = *sprite++
        back = *image
        unused =mz front - key
        shown = (back & @mf) | (front & ~@mf)
        *image++ = shown
        words = words - 1
        br =[nz] next
        br = iprs
        .uexit
