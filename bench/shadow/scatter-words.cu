// Scatters 8M words. The multiplier scales their count.
#include "scatter.h"

int main(int argc, char **argv) { return run_scatter<uint32_t>("scatter-words", (8 << 20) * work_scale(argc, argv)); }
