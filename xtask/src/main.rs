//! Chores of the repository: `cargo xtask TASK`.

#[path = "../../crates/cli/build/library.rs"]
mod library;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io};

const USAGE: &str = "\
cargo xtask library [--quick]   build only the runtime library and print its path, for WARPCHECK_LIBRARY
";

fn main() -> ExitCode {
    let words: Vec<String> = env::args().skip(1).collect();
    let done = match words.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["library"] => build_library("release"),
        ["library", "--quick"] => build_library("quick"),
        _ => Err(io::Error::other(format!("usage:\n{USAGE}"))),
    };
    done.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn target_dir() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn build_library(profile: &str) -> io::Result<()> {
    println!("{}", library::build(workspace(), &target_dir(), profile)?.display());
    Ok(())
}
