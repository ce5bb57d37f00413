typedef enum { IT_SIDE_LEFT = -1, IT_SIDE_RIGHT = 1 } it_side_t;

typedef struct __attribute__((aligned(32))) it_cell {
    it_side_t side : 2;
    unsigned depth : 9;
    union {
        float weight;
        struct { short low, high; } range;
    };
    struct it_cell *next;
    void (*visit)(struct it_cell *, void *);
    char label[6];
    double rest[];
} it_cell_t;

typedef struct { int id; double score; } it_pair_t;

it_pair_t it_better(it_pair_t a, it_pair_t b);
it_cell_t it_copy(it_cell_t cell);
int it_depth(const it_cell_t *cell);
