// A `.restrict` inside the loop parts the pointers within a trip. The next trip loads what this one stores.
// Call:  ppca run one_iteration.p --entry one_iteration --set r0=i32:1,0,0,0,0,0,0,0,0,0,0,0,0 --set r1=r0+4 --set r2=12 --set r3=2
// Right: buffer r0 = 1,2,4,8,16,32,64,128,256,512,1024,2048,4096
        .target hexagon
        .text
        .globl one_iteration
        .type one_iteration,@function
        .reg r x, y, a
one_iteration:
        x = r0
        y = r1
        loop0(.Lnext,r2)
.Lnext:
        .restrict x, y
        a = memw(x++#4)
        a = mpyi(a,r3)
        { memw(y++#4) = a }:endloop0
        jumpr r31
        .size one_iteration, .-one_iteration
