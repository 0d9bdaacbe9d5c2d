//! Names as the user wrote them.

use cpp_demangle::{DemangleOptions, Symbol};

/// Without parameters or a return type. A name that is not mangled stays as it is.
pub fn demangle(name: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle(&options).ok()).unwrap_or_else(|| name.into())
}
