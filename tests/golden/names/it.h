#define IT_LIMIT (1u << 31)
#define IT_RATE 2.5e-3f
#define IT_NAME "a \"name\""
#define IT_NOWHERE ((void *)-1)
#define IT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define itOpen itOpen_v2

typedef enum { IT_RANK_1D, IT_RANK_2D, IT_RANK_MANY } itRank;
enum { IT_LOOSE = 4, None };

int itOpen(const char *hostName, itRank lambda);
int itResize2D(unsigned long rows, long double from) __asm__("it_resize") __attribute__((deprecated));
int it_resize_2d(void);
void itLog(const char *format, ...);
