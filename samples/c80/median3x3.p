; One row of a 3 x 3 median filter: n results from three rows of n + 2 pixels.
; With each column sorted, the median of nine is the median of the greatest low, the middle middle
; and the least high.
        .linear
        .reg la top, middle
        .reg ga bottom, to
        .reg d  n, low, high, first, second, a, b, c

sort    .macro less, more
        a15 = less - more
        less =[gt] more
        || more =g[gt] less
        .endm

raise   .macro value, floor
        a15 = value - floor
        value =[lt] floor
        .endm

lower   .macro value, ceiling
        a15 = value - ceiling
        value =[gt] ceiling
        .endm

column  .macro least, between, most, offset
        least =ub *(top + offset)
        between =ub *(middle + offset)
        most =ub *(bottom + offset)
        sort least, between
        sort between, most
        sort least, between
        .endm

median3x3:
        .entry top, middle, bottom, to, n
        .restrict to
        le0 = last
        lrs0 = n - 1
        nop
        nop
next:   column low, first, high, 0
        column a, second, c, 1
        raise low, a
        lower high, c
        column a, b, c, 2
        raise low, a
        lower high, c

        sort first, second      ; the median of the middles
        lower second, b
        raise first, second

        sort low, first         ; the median of the three that are left
        lower first, high
        raise low, first

        top = top + 1
        middle = middle + 1
        bottom = bottom + 1
last:   *to++ =b low
        br = iprs
        .uexit
