; Flat-field correction: 256 * image / reference for n pixels, as halfwords. No reference pixel is 0.
        .linear
        .reg la image, to
        .reg ga reference
        .reg d  n, dividend, divisor, trial, remainder, quotient
ratio:  .entry image, reference, to, n
        .restrict image, reference, to
next:   dividend =ub *image++
        divisor =ub *reference++
        divisor = -divisor
        mf = dividend << 24
        lrse0 = 15              ; a step for each bit of the quotient
        trial = 0
        remainder = 0
step:   trial = divi(divisor, remainder = trial[n]remainder)
        quotient = mf
        *to++ =h quotient
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
