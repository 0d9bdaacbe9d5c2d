//! The parser and the container, through their public functions.

mod container;
mod debug;
mod declarations;
mod errors;
mod instructions;
mod mutation;

use warpcheck_ptx::{Body, Module, parse};

const HEADER: &str = ".version 9.0 .target sm_90a .address_size 64\n";
const DEBUG_PTX: &str = include_str!("../data/debug.ptx");
const OPTIMISED_PTX: &str = include_str!("../data/optimised.ptx");
const SYNTAX_PTX: &str = include_str!("../data/syntax.ptx");

fn module(text: &str) -> Module {
    parse(&format!("{HEADER}{text}")).unwrap()
}

fn kernel_body(module: Module) -> Body {
    module.functions.into_iter().find(|function| function.is_kernel).unwrap().body.unwrap()
}

fn body(statements: &str) -> Body {
    kernel_body(module(&format!(".entry k {{ {statements} }}")))
}
