//! No text makes the parser panic, hang or run out of memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = warpcheck_ptx::parse(&String::from_utf8_lossy(bytes));
});
