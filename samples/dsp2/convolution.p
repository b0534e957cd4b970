; The convolution of Charot and Messé's Figure 5: the sum of x[i] * h[15 - i] over sixteen words.
; These are the figure's operations, one to a line, and as there the C variables live in the frame.
; The arrays arrive as arguments, and the frame is the sixteen bytes that this routine takes off the stack.
        .target dsp2
cv_y    .set 0
cv_i    .set 4
cv_ph   .set 8
cv_px   .set 12
        .reg a  sum
        .reg x  sample
        .reg y  x, h, zero, start, last, weight, pointer, i, result
        .reg ar px, ph
convolution:
        .entry x, h
        SUB sum,sp,16
        MOVE sp,sum
        MVC zero,0
        MVC start,0
        ST (sp+cv_y),zero
        MVCu last,60
        ADDu sum,last,h
        ST (sp+cv_i),start
        ST (sp+cv_ph),sum
        ST (sp+cv_px),x
next:   LD px,(sp+cv_px)
        LD ph,(sp+cv_ph)
        LD sum,(sp+cv_y)
        LD weight,(ph)
        LD sample,(px)
        MULACC sum,sum,sample,weight
        ST (sp+cv_y),sum
        LD pointer,(sp+cv_px)
        ADDu sum,pointer,4
        ST (sp+cv_px),sum
        LD pointer,(sp+cv_ph)
        SUBi sum,pointer,4
        ST (sp+cv_ph),sum
        LD i,(sp+cv_i)
        ADDi sum,i,1
        ST (sp+cv_i),sum
        LD sum,(sp+cv_i)
        BRANCH_INF sum,16,next
        LD result,(sp+cv_y)
        ADD sum,sp,16
        MOVE sp,sum
        RETURN
        .uexit result
