//! `warpcheck nvcc`, `clang++` and `cmake`: the user's own build, with products that can be checked.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::args::ToolkitArgs;
use crate::cache::Cache;
use crate::compile::find_compiler;
use crate::compile::flags::{Flags, adapt_for_clang};
use crate::toolkit::{StandIn, Toolkit, clang_wrapper};

pub fn nvcc(toolkit: &ToolkitArgs, arguments: &[String]) -> Result<Infallible> {
    let stand_in = stand_in(toolkit)?;
    let mut nvcc = Command::new(stand_in.real_nvcc());
    // Makefiles name the real toolkit's folder, and the first that holds a library wins.
    nvcc.arg("-L").arg(stand_in.libraries()).args(Flags::parse(arguments).for_nvcc());
    nvcc.arg("-Xlinker").arg(joined("-rpath=", &stand_in.libraries()));
    Err(nvcc.exec()).context("cannot start nvcc")
}

pub fn clang(toolkit: &ToolkitArgs, compiler: &Path, arguments: &[String]) -> Result<Infallible> {
    let stand_in = stand_in(toolkit)?;
    let mut clang = Command::new(find_compiler(compiler)?);
    clang.arg("-L").arg(stand_in.libraries()).args(adapt_for_clang(arguments, &stand_in.root));
    // With nothing but a question such as `-v`, clang would take a linker flag for something to link.
    if arguments.iter().any(|word| !word.starts_with('-')) {
        clang.arg("-Xlinker").arg(joined("-rpath=", &stand_in.libraries()));
    }
    Err(clang.exec()).context("cannot start clang")
}

pub fn cmake(toolkit: &ToolkitArgs, arguments: &[OsString]) -> Result<Infallible> {
    let mut cmake = Command::new(which::which("cmake").ok().context("there is no cmake on the PATH; install it")?);
    cmake.args(arguments);
    let other_modes = ["--build", "--install", "--open", "--workflow", "-E", "-P", "--version", "--help"];
    if !arguments.first().is_some_and(|first| other_modes.iter().any(|mode| first == mode)) {
        let cache = Cache::open()?;
        let toolkit = Toolkit::obtain(toolkit, &cache)?;
        cmake.arg("-C").arg(StandIn::of(&toolkit, &cache)?.cmake_settings());
        if let Some(clang) = chosen_clang(arguments) {
            let wrapper = clang_wrapper(&toolkit, &find_compiler(Path::new(&clang))?, &cache)?;
            cmake.arg(joined("-DCMAKE_CUDA_COMPILER=", &wrapper)).arg("-DCMAKE_CUDA_ARCHITECTURES=90");
        }
    }
    Err(cmake.exec()).context("cannot start cmake")
}

/// The CUDA compiler that the user names to CMake, if that is a clang.
fn chosen_clang(arguments: &[OsString]) -> Option<String> {
    let named = arguments.iter().rev().find_map(|word| {
        let (name, value) = word.to_str()?.trim_start_matches("-D").split_once('=')?;
        (name.split(':').next() == Some("CMAKE_CUDA_COMPILER")).then(|| value.to_owned())
    });
    let is_clang = |path: &String| path.rsplit('/').next().is_some_and(|file| file.contains("clang"));
    named.or_else(|| std::env::var("CUDACXX").ok()).filter(is_clang)
}

fn stand_in(args: &ToolkitArgs) -> Result<StandIn> {
    let cache = Cache::open()?;
    StandIn::of(&Toolkit::obtain(args, &cache)?, &cache)
}

fn joined(start: &str, path: &Path) -> OsString {
    [start.as_ref(), path.as_os_str()].into_iter().collect()
}
