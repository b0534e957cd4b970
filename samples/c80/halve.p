; Shrink an image to half its size: each result is the rounded mean of 2 x 2 pixels.
; The width and the height are the result's. All that repeats is left to two loop controllers.
        .linear
        .reg la upper
        .reg ga lower, to
        .reg d  width, height, stride, pixel, sum
halve:  .entry upper, to, width, height
        .restrict upper, to
        stride = width << 1
        le1 = rows
        le2 = last
        lrs1 = height - 1
        lower = upper + stride
        nop
row:    lrs2 = width - 1
        nop
        nop
next:   sum =ub *upper++
        pixel =ub *upper++
        sum = sum + pixel
        pixel =ub *lower++
        sum = sum + pixel
        pixel =ub *lower++
        sum = sum + pixel
        sum = sum + 2
        sum = sum >>u 2
last:   *to++ =b sum
        upper = upper + stride
rows:   lower = lower + stride
        br = iprs
        .uexit
