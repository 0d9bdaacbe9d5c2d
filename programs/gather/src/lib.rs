//! `out[i] = source[map[i]]`, bit for bit.

mod gpu;

use std::fmt::Display;

pub use gpu::GpuGather;
use gpu_common::memory::Bytes;
use gpu_common::npy::{Array, Dtype};
use gpu_common::{Device, Error, Gpu, Plain, Result};
use rayon::prelude::*;

/// As `numpy.take`: the source is read flat, in C order, and the result has the shape of the map.
pub fn gather_array(device: &Device, source: &Array, map: &Array) -> Result<Array> {
    match map.dtype() {
        Dtype::I32 => gather_by::<i32>(device, source, map),
        Dtype::U32 => gather_by::<u32>(device, source, map),
        Dtype::I64 => gather_by::<i64>(device, source, map),
        Dtype::U64 => gather_by::<u64>(device, source, map),
        // NumPy makes floats of an empty list.
        _ if map.count() == 0 => Array::zeros(source.dtype(), map.shape()),
        other => Err(Error::Input(format!("the indices must be integers, not {other}"))),
    }
}

fn gather_by<I: Index>(device: &Device, source: &Array, map: &Array) -> Result<Array> {
    let mut out = Array::zeros(source.dtype(), map.shape())?;
    let map = map.values::<I>();
    match source.dtype().size {
        1 => gather::<u8, I>(device, source.values(), map, out.values_mut()),
        2 => gather::<u16, I>(device, source.values(), map, out.values_mut()),
        4 => gather::<u32, I>(device, source.values(), map, out.values_mut()),
        8 => gather::<u64, I>(device, source.values(), map, out.values_mut()),
        _ => gather::<u128, I>(device, source.values(), map, out.values_mut()),
    }?;
    Ok(out)
}

/// Fills `out`, which must be as long as `map`, or names the first index that is out of range.
pub fn gather<T: Plain, I: Index>(device: &Device, source: &[T], map: &[I], out: &mut [T]) -> Result<()> {
    assert_eq!(out.len(), map.len(), "the output must be as long as the map");
    let first_bad = match device {
        Device::Cpu => gather_on_cpu(source, map, out),
        Device::Gpu(gpu) => gather_on_gpu(gpu, source, map, out)?,
    };
    first_bad.map_or(Ok(()), |position| {
        let (index, count) = (map[position], source.len());
        Err(Error::Input(format!(
            "index {index} at position {position} is out of range for a source of {count} elements"
        )))
    })
}

fn gather_on_cpu<T: Plain, I: Index>(source: &[T], map: &[I], out: &mut [T]) -> Option<usize> {
    const SHARE: usize = 1 << 14;
    let shares = out.par_chunks_mut(SHARE).zip(map.par_chunks(SHARE)).enumerate();
    let bad = shares.filter_map(|(share, (out, map))| {
        for (offset, (element, &index)) in out.iter_mut().zip(map).enumerate() {
            match index.try_into().ok().and_then(|index: usize| source.get(index)) {
                Some(&picked) => *element = picked,
                None => return Some(share * SHARE + offset),
            }
        }
        None
    });
    bad.min()
}

fn gather_on_gpu<T: Plain, I: Index>(gpu: &Gpu, source: &[T], map: &[I], out: &mut [T]) -> Result<Option<usize>> {
    gpu.require_memory(Bytes::of::<T>(source.len() + out.len()) + Bytes::of::<I>(map.len()))?;
    let mut gather = GpuGather::new(gpu)?;
    let (uploaded_source, uploaded_map, mut gathered) = (gpu.upload(source)?, gpu.upload(map)?, gpu.buffer(out.len())?);
    gather.launch(&uploaded_source.slice(..source.len()), &uploaded_map.slice(..map.len()), &mut gathered)?;
    let first_bad = gather.first_bad_position()?;
    if first_bad.is_none() && !out.is_empty() {
        gpu.download_into(&gathered, out)?;
    }
    Ok(first_bad)
}

/// A type that a map can have.
pub trait Index: Plain + Display + TryInto<usize> {
    /// The type that the kernel reads it as.
    const DTYPE: Dtype;
}

impl Index for i32 {
    const DTYPE: Dtype = Dtype::I32;
}

impl Index for u32 {
    const DTYPE: Dtype = Dtype::U32;
}

impl Index for i64 {
    const DTYPE: Dtype = Dtype::I64;
}

/// An index that reads as negative is out of range either way.
impl Index for u64 {
    const DTYPE: Dtype = Dtype::I64;
}
