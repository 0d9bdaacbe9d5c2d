//! Compiles `warpcheck-cuda` into the shared object that stands in for libcudart and libcuda.
//!
//! Programs ask for symbols of version `libcudart.so.13`, which rustc cannot give a cdylib with every linker. So the
//! crate is built as a static library and linked here.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const EXPORTS: &str = "libnvrtc.so.13 { global: nvrtc*; };
    libcudart.so.13 { global: cu[A-Z]*; cuda*; __cuda*; warpcheck_*; local: *; };\n";

/// Returns the path of the shared object, which lies below `target_dir`.
pub fn build(workspace: &Path, target_dir: &Path, profile: &str) -> io::Result<PathBuf> {
    // The calling cargo holds the lock of its own target folder.
    let target_dir = target_dir.join("library");
    let mut cargo = cargo(workspace);
    cargo.args(["rustc", "--package=warpcheck-cuda", "--lib", "--crate-type=staticlib"]);
    cargo.args(["--profile", profile, "--target-dir"]).arg(&target_dir);
    cargo.env_remove("CARGO_BUILD_TARGET").env_remove("CARGO_BUILD_BUILD_DIR");
    run(&mut cargo)?;

    let folder = target_dir.join(profile);
    let (exports, library) = (folder.join("exports.map"), folder.join("libwarpcheck.so"));
    let unfinished = folder.join(format!("libwarpcheck.{}.so", std::process::id()));
    fs::write(&exports, EXPORTS)?;
    let mut cc = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    cc.current_dir(&folder).args(["-shared", "-o"]).arg(&unfinished);
    cc.args(["-Wl,--whole-archive", "libwarpcheck_cuda.a", "-Wl,--no-whole-archive", "-lpthread", "-ldl", "-lm"]);
    cc.arg("-Wl,--version-script=exports.map,-soname,libcudart.so.13,--gc-sections,--strip-debug");
    // Worker threads and signal handlers outlive any dlclose.
    cc.arg("-Wl,-z,nodelete,-z,noexecstack,-Bsymbolic-functions");
    run(&mut cc)?;
    fs::rename(unfinished, &library)?;
    Ok(library)
}

pub fn cargo(workspace: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace);
    cargo
}

pub fn run(command: &mut Command) -> io::Result<()> {
    let status = command.status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("{:?} failed", command.get_program()))) }
}
