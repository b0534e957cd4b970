// clang -O2, then ppca -Os.
// Right: built, with only `rel` left as it is. An index beyond its table must not count as a difference.
int g(int); void use(void*);
int key(int x){ asm goto("1: nop\n.pushsection __jump_table,\"aw\"\n.word 1b, %l[yes]\n.popsection"::::yes); return x*x+1; yes: return g(x*3)+x; }
int vla(int n){ int a[n]; for(int i=0;i<n;i++)a[i]=i*i; use(a); return a[n/2]; }
int rmw(int*p,long long*q){ __atomic_fetch_add(q,3,__ATOMIC_SEQ_CST); int e=1; return __atomic_compare_exchange_n(p,&e,5,0,__ATOMIC_ACQ_REL,__ATOMIC_ACQUIRE)+e; }
__attribute__((constructor)) static void init(void){ g(1); }
__attribute__((weak)) int w(int x){return x+1;} int cw(int x){return w(x)*w(x+1);}
typedef long jb[32]; int setjmp(jb) __attribute__((returns_twice)); jb env;
int sj(int x){ volatile int c=0; if(setjmp(env)) return c+x; c++; g(c); g(x); return 0;}
int va(int n,...){ __builtin_va_list v; __builtin_va_start(v,n); int s=0; while(n--) s+=__builtin_va_arg(v,int); return s;}
void *ra(void){return __builtin_return_address(0);} void *here(void){ l: return &&l; }
int rel(int i){ static const int t[]={&&a-&&a,&&b-&&a}; goto *(&&a+t[i]); a: return g(1)+1; b: return g(2)+2; }
__attribute__((cold)) int cold(int x){ if(x) __builtin_trap(); return 2;}
