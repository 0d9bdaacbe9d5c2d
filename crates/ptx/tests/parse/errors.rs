use warpcheck_ptx::parse;

use crate::HEADER;

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let message = parse(&format!("{HEADER}{text}")).unwrap_err().to_string();
    assert!(message.starts_with("PTX line 2: ") && message.contains(cause), "{message}");
}

#[test]
fn malformed_text_is_named_with_its_line() {
    assert_eq!(parse("").unwrap_err().to_string(), "PTX line 1: expected `.version`, found the end of the text");
    for (text, cause) in [
        (".entry k { .reg .b32 %r<2>; mov.u32 %r2, 0; }", "`%r2` is not declared"),
        (".entry k { { L: } bra L; }", "`L` is not declared"),
        (".entry k { L: L: }", "`L` is defined twice"),
        (".entry k { .reg .b32 a, a; }", "`a` is declared twice"),
        (".entry k { .reg .b32 a; @a ret; }", "`a` is not a predicate"),
        (".entry k { .reg .v2 .b32 a; op a.z; }", "`a` has no part `.z`"),
        (".entry k { .reg .i32 a; }", "expected a type, found `.i32`"),
        (".entry k { op 1 / 0; }", "divided by zero"),
        (".entry k { op 0x1ffffffffffffffff; }", "expected a valid number"),
        (".entry k { ret; /* }", "a `/*` that is never closed"),
        (".entry k { ret; é }", "found `é`"),
        (".entry k { .loc 3 1 1 ret; }", "file 3, which no `.file` declares"),
        (".entry k {} .entry k {}", "`k` is defined twice"),
        (".func f(.param .b32 a); .func f() {}", "does not match its earlier declaration"),
        (".func f(); .func g(); .alias f, g;", "a function defined here"),
        (".global .u8 a[1] = {1, 2};", "more initial values than elements"),
        (".global .align 3 .u8 a;", "not a power of two"),
        (".global .texref t;", "`.texref` is not supported"),
        (".address_size 32", "compile for 64 bits"),
    ] {
        assert_refused(text, cause);
    }
}

#[test]
fn text_past_a_limit_is_refused() {
    for opening in ["{", "op {", "op (", "op -"] {
        let deep = &opening[opening.len() - 1..].repeat(100_000);
        assert_refused(&format!(".entry k {{ {opening}{deep}"), "nesting is deeper than the limit");
    }
    assert_refused(&format!(".global .u8 a{};", "[1]".repeat(1000)), "dimensions");
    assert_refused(".global .u64 a[4294967296][4294967296];", "`a` is larger than the limit");
    assert_refused(".entry k { .local .b8 a[4294967296]; }", "`a` is larger than the limit");
    assert_refused(".global .u8 a[2][4294967296] = {{1}, {1}};", "expand past the limit");
    assert_refused(".entry k { t: .branchtargets L<4000000000>; }", "expand past the limit");
}
