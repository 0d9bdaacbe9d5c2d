//! The program's own resources, kept alive by graphs.

use warpcheck_runtime::graphs::user_objects;
use warpcheck_runtime::{Error, require_flags};

use crate::cudart::status;
use crate::pointers::Out;

const MOVE: u32 = 1;

exports! {
    status;

    fn cudaUserObjectCreate & cuUserObjectCreate(out: Out<u64>, data: u64, destroy: Option<extern "C" fn(u64)>, references: u32) {
        let destroy = destroy.ok_or_else(|| Error::invalid_value("the destructor is null"))?;
        out.set(user_objects::create(Box::new(move || destroy(data)), references)?)
    }

    fn cudaUserObjectRetain & cuUserObjectRetain(object: u64, count: u32) { user_objects::retain(object, count) }
    fn cudaUserObjectRelease & cuUserObjectRelease(object: u64, count: u32) { user_objects::release(object, count) }
    fn cudaGraphReleaseUserObject & cuGraphReleaseUserObject(graph: u64, object: u64, count: u32) { user_objects::take_from(graph, object, count) }

    fn cudaGraphRetainUserObject & cuGraphRetainUserObject(graph: u64, object: u64, count: u32, flags: u32) {
        require_flags(flags, MOVE)?;
        user_objects::lend_to(graph, object, count, flags == MOVE)
    }
}
