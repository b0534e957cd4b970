; Right: it builds; with d1 = 0, d5 = the word at a0.
        .linear
f:      .entry a0, d1
        a15 = d1 - 0
        br =[eq] rare
        .sect "cold"
rare:   d5 = *a0
        br = iprs
        .uexit d5
        .text
        d5 = d1 + 1
        br = iprs
        .uexit d5
        .sect "marks"
        .word rare
