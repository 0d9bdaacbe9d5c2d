//! Describing the device.

use warpcheck_runtime::Result;
use warpcheck_runtime::properties::{NAME, TOTAL_MEMORY, UUID, attribute, check_ordinal};

use super::status;
use crate::pointers::Out;

const MAJOR: i32 = 75;
const MINOR: i32 = 76;

exports! {
    status;

    fn cuDeviceGet(out: Out<i32>, device: i32) { answer(device, out, device) }
    fn cuDeviceTotalMem_v2(out: Out<u64>, device: i32) { answer(device, out, TOTAL_MEMORY) }
    fn cuDeviceGetUuid(out: Out<[u8; 16]>, device: i32) { answer(device, out, UUID) }
    fn cuDeviceGetUuid_v2(out: Out<[u8; 16]>, device: i32) { answer(device, out, UUID) }
    fn cuDeviceGetExecAffinitySupport(out: Out<i32>, _kind: i32, device: i32) { answer(device, out, 0) }
    fn cuDeviceGetName(out: Out<u8>, room: i32, device: i32) { check_ordinal(device).and_then(|()| out.set_text(NAME, room.max(0) as usize)) }

    fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) {
        answer(device, major, attribute(MAJOR)?).and(answer(device, minor, attribute(MINOR)?))
    }
}

fn answer<T>(device: i32, out: Out<T>, value: T) -> Result<()> {
    check_ordinal(device).and_then(|()| out.set(value))
}
