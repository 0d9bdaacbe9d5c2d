use warpcheck_ptx::{Linkage, Register, Relocation, Space, Symbol, parse};

use crate::{SYNTAX_PTX, module};

#[test]
fn initial_values_fill_rows_and_give_unstated_sizes() {
    let module = parse(SYNTAX_PTX).unwrap();
    let [dynamic, rows, pair, packed] = &module.variables[..] else { panic!("{:?}", module.variables) };
    assert_eq!((dynamic.space, dynamic.linkage, dynamic.size, dynamic.align), (Space::Shared, Linkage::Extern, 0, 16));
    assert_eq!((rows.size, &rows.initial_bytes[..]), (12, &[1, 0, 254, 255, 0, 0, 13, 0, 3, 0, 1, 0][..]));
    assert_eq!((pair.is_managed, pair.align), (true, 8));
    assert_eq!(pair.initial_bytes, [1f32.to_le_bytes(), (-0.25f32).to_le_bytes()].concat());
    assert_eq!(packed.initial_bytes, [0, 0, 0x12]);
    let byte = |n| Relocation { offset: n, size: 1, first_byte: n as u8, symbol: Symbol::Variable(1), addend: 2 };
    assert_eq!(packed.relocations, [byte(0), byte(1)]);
}

#[test]
fn an_initial_value_may_hold_a_function_or_itself() {
    let module = module(".func f(); .global .u64 list[2] = {f, generic(list) + 8};");
    let targets: Vec<_> =
        module.variables[0].relocations.iter().map(|r| (r.offset, r.size, r.symbol, r.addend)).collect();
    assert_eq!(targets, [(0, 8, Symbol::Function(0), 0), (8, 8, Symbol::Variable(0), 8)]);
}

#[test]
fn a_declaration_and_its_definition_are_one_symbol() {
    let module = module(
        ".extern .global .u32 v[]; .extern .func f(.param .b32 a);
         .visible .global .u32 v[2] = {7}; .weak .func f(.param .b32 b) { ret; }
         .extern .global .u32 v[]; .func f(.param .b32 c);",
    );
    let ([variable], [function]) = (&module.variables[..], &module.functions[..]) else { panic!("{module:?}") };
    assert_eq!((variable.linkage, variable.size, variable.initial_bytes[0]), (Linkage::Visible, 8, 7));
    assert_eq!((function.linkage, &*function.parameters[0].name), (Linkage::Weak, "b"));
    assert_eq!(module.architecture, 90);
}

#[test]
fn signatures_aliases_and_launch_directives() {
    let module = parse(SYNTAX_PTX).unwrap();
    let [twice, double, kernel] = &module.functions[..] else { panic!("{:?}", module.functions) };
    assert_eq!((twice.returns[0].register, twice.parameters[0].register), (Some(Register(0)), Some(Register(1))));
    assert_eq!((&*double.name, double.linkage, &double.body), ("double", Linkage::Visible, &twice.body));
    assert_eq!((kernel.parameters[0].size, kernel.parameters[0].align), (8, 8));
    assert_eq!(kernel.shape.max_threads, Some([64, 2, 1]));
}
