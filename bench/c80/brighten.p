; Add an amount to n pixels, and stop at 255.
        .linear
        .reg la from
        .reg ga to
        .reg d  n, amount, pixel, white
brighten:
        .entry from, to, n, amount
        .restrict from, to
        white = 255
next:   pixel =ub *from++
        pixel = pixel + amount
        a15 = pixel - white
        pixel =[gt] white
        *to++ =b pixel
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
