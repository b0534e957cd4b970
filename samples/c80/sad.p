; The sum of absolute differences between a 16 x 16 block and a window of an image, as in motion search.
        .linear
        .reg la block
        .reg ga window
        .reg d  stride, gap, a, b, difference, sum
sad:    .entry block, window, stride
        gap = stride - 16
        sum = 0
        ls1 = row
        le1 = step
        lr1 = 15
        ls2 = row
        le2 = last
        lr2 = 15                ; reloaded whenever it runs out
        lctl = 0xBA0
row:    a =ub *block++
        b =ub *window++
        difference = a - b
        difference =[lt] b - a
last:   sum = sum + difference
step:   window = window + gap
        br = iprs
        .uexit sum
