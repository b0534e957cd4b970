; Transpose an image of bytes: rows are read in order, and each is written down a column.
        .linear
        .reg la from
        .reg ga to, column
        .reg gx stride
        .reg d  width, height, pixel
transpose:
        .entry from, to, width, height
        .restrict from, to
        stride = height
        le1 = last
row:    lrs1 = width - 1
        column = to
        to = to + 1
        pixel =ub *from++
last:   *(column++=stride) =b pixel
        height = height - 1
        br =[nz] row
        br = iprs
        .uexit
