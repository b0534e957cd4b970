; `helper` saves a register below the stack pointer. The proof follows it, and must not compare that word at the next call.
; ppca -O0
        .linear
        .reg la p, q, r, s, t
        .globl main, helper
main:   sp = sp - 8
        *sp = iprs
        call = external
        d1 = d5
        d2 = 7
        d4 = d5
        call = helper
        d2 = d4
        call = external
        iprs = *sp
        sp = sp + 8
        br = iprs
helper: p = d1
        q = p + 4
        r = p + 8
        s = p + 12
        t = p + 16
        *p = d2
        *q = d2
        *r = d2
        *s = d2
        *t = d2
        br = iprs
