; The convolution of Charot and Messé's Figure 5: the sum of x[i] * h[15 - i] over sixteen words.
; These are the figure's operations, one to a line. The arrays arrive as arguments.
        .target vliw3
        .reg r x, h, px, ph, last, y, i, a, b, product, more
convolution:
        .entry x, h
        MVC last,60
        MOVE px,x
        MVC y,0
        ADDu ph,last,h
        MVC i,0
next:   LOAD a,(px)
        LOAD b,(ph)
        ADDu px,px,4
        MULi product,a,b
        SUBu ph,ph,4
        ADDi y,y,product
        ADD i,i,1
        LESS more,i,16
        BTRUE more,next
        RETURN
        .uexit y
