//! `warpcheck nvcc` and `warpcheck cmake`: the user's own build, with products that can be checked.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::args::ToolkitArgs;
use crate::cache::Cache;
use crate::compile::flags::Flags;
use crate::toolkit::{StandIn, Toolkit};

pub fn nvcc(toolkit: &ToolkitArgs, arguments: &[String]) -> Result<Infallible> {
    let stand_in = stand_in(toolkit)?;
    let mut nvcc = Command::new(stand_in.real_nvcc());
    // Makefiles name the real toolkit's folder, and the first that holds a library wins.
    nvcc.arg("-L").arg(stand_in.libraries()).args(Flags::parse(arguments).for_nvcc());
    nvcc.arg("-Xlinker").arg(joined("-rpath=", &stand_in.libraries()));
    Err(nvcc.exec()).context("cannot start nvcc")
}

pub fn cmake(toolkit: &ToolkitArgs, arguments: &[OsString]) -> Result<Infallible> {
    let mut cmake = Command::new(which::which("cmake").ok().context("there is no cmake on the PATH; install it")?);
    cmake.args(arguments);
    let other_modes = ["--build", "--install", "--open", "--workflow", "-E", "-P", "--version", "--help"];
    if !arguments.first().is_some_and(|first| other_modes.iter().any(|mode| first == mode)) {
        cmake.arg("-C").arg(stand_in(toolkit)?.cmake_settings());
    }
    Err(cmake.exec()).context("cannot start cmake")
}

fn stand_in(args: &ToolkitArgs) -> Result<StandIn> {
    let cache = Cache::open()?;
    StandIn::of(&Toolkit::obtain(args, &cache)?, &cache)
}

fn joined(start: &str, path: &Path) -> OsString {
    [start.as_ref(), path.as_os_str()].into_iter().collect()
}
