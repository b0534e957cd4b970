; Add a bias to n halfwords and clamp them to pixels, as after an inverse DCT.
; A source pair is an odd register and the even one below it, of which N chooses the odd.
        .linear
        .reg la from
        .reg ga to
        .reg d  n, bias, black, white, value, positive
clamp:  .entry from, to, n, bias
        .restrict from, to
        black = 0
        white = 255
next:   value =h *from++
        value = value + bias
        positive = black[n]value
        a15 = white - positive
        *to++ =b white[n]positive
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
