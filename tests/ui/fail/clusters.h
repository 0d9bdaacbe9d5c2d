// What cooperative groups do for a cluster, without the time that their header takes to compile.
#define CLUSTER_SYNC() (__cluster_barrier_arrive(), __cluster_barrier_wait())
#define RANK __clusterRelativeBlockRank()

__device__ inline int *in_rank(int *array, unsigned rank) { return static_cast<int *>(__cluster_map_shared_rank(array, rank)); }
