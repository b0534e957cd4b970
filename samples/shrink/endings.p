; Three ways to get a pixel, each of which ends by scaling it and storing it with its checksum.
        .linear
        .reg d way, pixel, check
        .reg la to
endings: .entry way, pixel, to
        a15 = way - 1
        br =[lt] plain
        br =[eq] negative
        pixel = pixel + pixel
        pixel = pixel + 2
        pixel = pixel >>u 2
        check = pixel << 3
        check = check ^ pixel
        check = check & 255
        *to = pixel
        *(to + 4) = check
        br = done
negative: pixel = ~pixel
        pixel = pixel + 2
        pixel = pixel >>u 2
        check = pixel << 3
        check = check ^ pixel
        check = check & 255
        *to = pixel
        *(to + 4) = check
        br = done
plain:  pixel = pixel & way
        pixel = pixel + 9
        pixel = pixel >>u 2
        check = pixel << 3
        check = check ^ pixel
        check = check & 255
        *to = pixel
        *(to + 4) = check
        br = done
done:   br = iprs
        .uexit check
