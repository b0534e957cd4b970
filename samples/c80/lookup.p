; Map n pixels through a table of 256 bytes, as for gamma correction. The delay slots are spelled out.
        .reg la from, to
        .reg ga table
        .reg gx pixel
        .reg d  n, mapped
lookup: .entry from, table, to, n
        .restrict from, table, to
        le0 = last
        lrs0 = n - 1
        nop
        nop
next:   pixel =ub *from++
        mapped =ub *(table + pixel)
last:   *to++ =b mapped
        br = iprs
        nop
        nop
        .uexit
