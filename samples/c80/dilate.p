; One row of a grey dilation: each of n results is the brightest of a 3 x 3 neighbourhood.
; A column's maximum serves three results, so the last two are carried along.
        .linear
        .reg la top, middle
        .reg ga bottom, to
        .reg d  n, pixel, left, centre, right, result

raise   .macro value, row
        pixel =ub *row++
        a15 = value - pixel
        value = pixel[n]value
        .endm

column  .macro value
        value =ub *top++
        raise value, middle
        raise value, bottom
        .endm

dilate: .entry top, middle, bottom, to, n
        .restrict to
        column left
        column centre
next:   column right
        result = left
        a15 = result - centre
        result =[lt] centre
        a15 = result - right
        result =[lt] right
        *to++ =b result
        left = centre
        centre = right
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
