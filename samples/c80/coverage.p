; The sum of the top bytes of n words: how much an image with an alpha channel covers.
; The EALU rotates, masks and adds in one step, as the word in d0 tells it to.
        .linear
        .reg la from
        .reg d  n, pixel, sum
coverage:
        .entry from, n
        d0 = ADD_TOP
        le0 = last
        lrs0 = n - 1
        sum = 0
        nop
next:   pixel = *from++
last:   sum = ealu(ADD_TOP: sum + (pixel\\8 & %8))
        br = iprs
        .uexit sum
