//! What a module may hold. Each limit lies far above what compilers emit.

/// Bytes of PTX text, after decompression.
pub const TEXT_BYTES: usize = 1 << 29;
/// Depth of scopes, of operands and expressions, and the number of an array's dimensions.
pub const NESTING: usize = 128;
/// Registers that one function uses. Those of a `%r<N>` that are never named cost nothing.
pub const REGISTERS: usize = 1 << 22;
/// Bytes of one `.global` variable.
pub const GLOBAL_VARIABLE_BYTES: u64 = 1 << 37;
/// Bytes of one variable or parameter in any other space, and of any alignment.
pub const VARIABLE_BYTES: u64 = 1 << 30;
/// Bytes that a module gains beyond its text: gaps in initial values, aliased functions and shared branch tables.
pub const EXPANSION_BYTES: u64 = 1 << 28;
