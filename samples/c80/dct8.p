; The 8-point DCT of each of some rows of halfwords. Sums of mirrored samples give the even results, and
; their differences the odd ones. The cosines are in Q12.
        .linear
        .reg la from, result
        .reg ga to, cosine
        .reg d  rows, t0, t1, t2, t3, k, sum

fold    .macro t, place, sign
        t =h *(from + [place])
        k =h *(from + [7 - place])
        t = t sign k
        .endm

term    .macro t
        k =h *cosine++
        k = k * t
        sum = sum + k
        .endm

half    .macro sign, first
        fold t0, 0, sign
        fold t1, 1, sign
        fold t2, 2, sign
        fold t3, 3, sign
        le0 = last?
        lrs0 = 3
        result = to + 2 * first
        nop
        sum = 2048
        term t0
        term t1
        term t2
        term t3
        sum = sum >>s 12
last?:  *(result++=4) =h sum
        .endm

dct8:   .entry from, to, rows
        .restrict from, to
row:    cosine = cosines
        half +, 0
        half -, 1
        from = from + 16
        to = to + 16
        rows = rows - 1
        br =[nz] row
        br = iprs
        .uexit

        .data
cosines:
        .half 1448, 1448, 1448, 1448
        .half 1892, 784, -784, -1892
        .half 1448, -1448, -1448, 1448
        .half 784, -1892, 1892, -784
        .half 2009, 1703, 1138, 400
        .half 1703, -400, -2009, -1138
        .half 1138, -2009, 400, 1703
        .half 400, -1138, 1703, -2009
