// The same program as written, with real calls and generic addresses.
//@ flags: -G
#include "clusters.cu"
