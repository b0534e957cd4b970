; One row of Sobel's edge detector: n results, each |horizontal| + |vertical| gradient, at most 255.
        .linear
        .reg la top, middle
        .reg ga bottom, to
        .reg d  n, white, a, b, falling, rising, across, down
sobel:  .entry top, middle, bottom, to, n
        .restrict to
        white = 255
        le0 = last
        lrs0 = n - 1
        nop
        nop
next:   a =ub *top++            ; each diagonal counts in both gradients
        b =ub *(bottom + 2)
        falling = b - a
        a =ub *bottom++
        b =ub *(top + 1)
        rising = b - a
        across = falling + rising
        down = falling - rising

        a =ub *middle++
        b =ub *(middle + 1)
        b = b - a
        across = across + (b << 1)
        across =[n] -across
        a =ub *top
        b =ub *bottom
        b = b - a
        down = down + (b << 1)
        down =[n] -down

        a = across + down
        a15 = a - white
        a =[gt] white
last:   *to++ =b a
        br = iprs
        .uexit
