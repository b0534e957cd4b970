; Convolve an image with a 3 x 3 mask of signed bytes, divide by 16 and clamp to 0..255.
; The result has no border: it is (width - 2) x (height - 2).
        .linear
        .reg la top, middle, bottom, to
        .reg ga mask
        .reg d  width, height, white, pixel, weight, product, sum

term    .macro address, index
        pixel =ub address
        weight =b *(mask + index)
        product = pixel * weight
        sum = sum + product
        .endm

conv3x3:
        .entry top, mask, to, width, height
        .restrict top, mask, to
        middle = top + width
        bottom = middle + width
        height = height - 2
        white = 255
        le2 = last
row:    lrs2 = width - 3
        nop
        nop
column: sum = 0
        term *top++, 0
        term *top, 1
        term *(top + 1), 2
        term *middle++, 3
        term *middle, 4
        term *(middle + 1), 5
        term *bottom++, 6
        term *bottom, 7
        term *(bottom + 1), 8
        sum = sum >>s 4
        sum =[n] 0
        a15 = sum - white
        sum =[gt] white
last:   *to++ =b sum
        top = top + 2
        middle = middle + 2
        bottom = bottom + 2
        height = height - 1
        br =[nz] row
        br = iprs
        .uexit
