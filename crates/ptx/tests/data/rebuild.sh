#!/bin/sh
# Rebuilds the test data from sample.cu. Needs nvcc on the PATH.
set -eu
data=$(cd "$(dirname "$0")" && pwd)
# The outputs record the source's path, so it is compiled in a neutral place.
mkdir -p /tmp/sample
cp "$data/sample.cu" /tmp/sample
cd /tmp/sample
nvcc -arch=compute_90 -G -ptx sample.cu -o "$data/debug.ptx"
nvcc -arch=compute_90 -lineinfo -ptx sample.cu -o "$data/optimised.ptx"
nvcc -fatbin -gencode arch=compute_90,code=compute_90 --no-compress sample.cu -o "$data/plain.fatbin"
nvcc -fatbin -gencode arch=compute_90,code=compute_90 --compress-mode=speed sample.cu -o "$data/lz4.fatbin"
nvcc -fatbin -gencode arch=compute_90,code=compute_90 sample.cu -o "$data/zstd.fatbin"
