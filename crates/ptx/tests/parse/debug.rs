use warpcheck_ptx::{Body, parse};

use crate::{DEBUG_PTX, OPTIMISED_PTX, kernel_body, module};

/// The lines of an instruction, from the innermost inlined function outwards.
fn lines(body: &Body, instruction: usize) -> Vec<u32> {
    let location = |index: Option<u32>| Some(&body.locations[index? as usize]);
    let innermost = location(body.instructions[instruction].location);
    std::iter::successors(innermost, |inner| location(inner.inlined_at)).map(|location| location.line).collect()
}

#[test]
fn inlined_at_means_the_latest_location_at_that_position() {
    let body = kernel_body(module(
        r#".entry k { ret;
            .loc 1 10 1  .loc 1 20 1, function_name f, inlined_at 1 10 1
            .loc 1 30 1, function_name f + 1, inlined_at 1 20 1  ret;
            .loc 1 11 1  .loc 1 20 1, function_name f, inlined_at 1 11 1
            .loc 1 30 1, function_name f + 1, inlined_at 1 20 1  ret;
            .loc 1 12 1  .loc 1 0 1  ret;
        }
        .file 1 "/a b\\caf\303\251/é \"x\".cu", 1700000000, 42
        .section .debug_str { .b8 0 f: .b8 102, 103, 0 }"#,
    ));
    assert_eq!([0, 1, 2, 3].map(|index| lines(&body, index)), [&[][..], &[30, 20, 10], &[30, 20, 11], &[12]]);
    let innermost = &body.locations[body.instructions[1].location.unwrap() as usize];
    assert_eq!(innermost.function.as_deref(), Some("g"));
    assert_eq!(&*innermost.file, "/a b\\café/é \"x\".cu");
}

#[test]
fn optimised_code_names_its_inlined_functions() {
    let body = kernel_body(parse(OPTIMISED_PTX).unwrap());
    assert!((0..body.instructions.len()).any(|index| lines(&body, index) == [13, 21]));
    assert!(body.locations.iter().any(|location| location.function.as_deref().is_some_and(|f| f.contains("pick"))));
    assert_eq!(body.stack_objects, []);
}

#[test]
fn debug_code_gives_the_bounds_of_local_variables() {
    let body = kernel_body(parse(DEBUG_PTX).unwrap());
    let mut objects: Vec<_> = body.stack_objects.iter().map(|o| (o.offset, o.size, o.name.as_str())).collect();
    objects.sort_unstable();
    assert_eq!(objects, [(0, 10, "inlined"), (12, 32, "grid"), (44, 16, "triple")]);
    assert!(body.stack_objects.iter().all(|o| body.variables[o.depot as usize].name.starts_with("__local_depot")));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let saved = format!("\u{feff}{}\0", DEBUG_PTX.replace('\n', "\r\n"));
    assert_eq!(parse(&saved).unwrap(), parse(DEBUG_PTX).unwrap());
}
