//! What `warpcheck::hand_out` and `warpcheck::take_back` call. After a failure the pointer stays as it was.

use warpcheck_runtime::Runtime;

use super::{on_stream, status};
use crate::boundary::enter;

#[unsafe(no_mangle)]
extern "C" fn warpcheck_hand_out(piece: u64, bytes: u64) -> u64 {
    let mut address = piece;
    if piece != 0 {
        status(enter("warpcheck::hand_out", false, || Runtime::get()?.hand_out(piece, bytes).map(|it| address = it)));
    }
    address
}

#[unsafe(no_mangle)]
extern "C" fn warpcheck_take_back(address: u64, stream: u64) -> u64 {
    let mut piece = address;
    if address != 0 {
        status(enter("warpcheck::take_back", false, || {
            on_stream(stream).and_then(|(runtime, stream)| runtime.take_back(address, &stream)).map(|it| piece = it)
        }));
    }
    piece
}
