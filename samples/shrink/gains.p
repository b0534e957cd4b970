; Scale a sample by one of eight gains, each with its own bias and limit. The cases become a table.
        .linear
        .reg d mode, sample, level
        .reg ga cases
        .reg gx index
gains:  .entry mode, sample
        level = 0
        a15 = mode - 7
        br =[hi] done
        cases = modes
        index = mode
        br = *(cases + [index])
mode0:  level = sample << 1
        level = level + 100
        level = level & 1023
        br = done
mode1:  level = sample << 3
        level = level + 250
        level = level & 4095
        br = done
mode2:  level = sample << 2
        level = level + 77
        level = level & 511
        br = done
mode3:  level = sample << 5
        level = level + 1200
        level = level & 8191
        br = done
mode4:  level = sample << 4
        level = level + 31
        level = level & 255
        br = done
mode5:  level = sample << 6
        level = level + 640
        level = level & 16383
        br = done
mode6:  level = sample << 7
        level = level + 90
        level = level & 2047
        br = done
mode7:  level = sample << 2
        level = level + 3000
        level = level & 32767
        br = done
done:   br = iprs
        .uexit level
        .sect ".const"
modes:  .word mode0, mode1, mode2, mode3, mode4, mode5, mode6, mode7
