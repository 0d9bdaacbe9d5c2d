// Scatters 16M bytes. The multiplier scales their count.
#include "scatter.h"

int main(int argc, char **argv) { return run_scatter<uint8_t>("scatter-bytes", (16 << 20) * work_scale(argc, argv)); }
