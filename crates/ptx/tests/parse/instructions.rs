use warpcheck_ptx::Operand::{self, Address, Float32, Float64, Integer, Label, Labels, Vector};
use warpcheck_ptx::{Guard, Register, Symbol, Type};

use crate::body;

fn register(index: u32) -> Operand {
    Operand::Register(Register(index))
}

fn operands(statements: &str) -> Vec<Operand> {
    body(statements).instructions.into_iter().flat_map(|instruction| instruction.operands).collect()
}

#[test]
fn only_the_registers_that_are_used_exist() {
    let body = body(".reg .b64 %r<4000000000>; .reg .f32 x1<3>; op %r3999999999, x12, %r3999999999;");
    assert_eq!(body.registers, [Type::B64, Type::F32]);
    assert_eq!(body.instructions[0].operands, [register(0), register(1), register(0)]);
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    assert_eq!(
        operands(".reg .b32 r<2>; L: op r1; { .reg .b32 r<2>; op r1; bra L; L: bra end; } op r1; bra L; end:"),
        [register(0), register(1), Label(3), Label(6), register(0), Label(0)]
    );
    assert_eq!(operands(".reg .b32 k; bra k; k:"), [Label(1)]);
}

#[test]
fn constants_follow_the_manual() {
    assert_eq!(
        operands("op 010, 0b11, 0xfU, 1 + 2 * 3 - 4, -7 / 2, -1 >> 60, (.u64)-1 >> 60, -1 < 1U, !0 ? WARP_SZ : 0, ~0;"),
        [8, 3, 15, 3, -3, -1, 15, 0, 32, -1].map(Integer)
    );
    assert_eq!(
        operands("op -0f7FC00001, 0d3FF0000000000000, 1e-1, .5 * 3.;"),
        [Float32(0xffc0_0001), Float64(1f64.to_bits()), Float64(0.1f64.to_bits()), Float64(1.5f64.to_bits())]
    );
}

#[test]
fn addresses() {
    let array = |offset| Operand::Symbol(Symbol::Scoped(0), offset);
    let at = |base: Operand, offset| Address(base.into(), offset);
    assert_eq!(
        operands(".reg.b64 a; .shared.u32 s[9]; ld [a+-4], [a - 4 + 1], [s+2*4], [16], s[3]; mov.u64 s[3], s+1;"),
        [
            at(register(0), -4),
            at(register(0), -3),
            at(array(0), 8),
            at(Integer(16), 0),
            at(array(0), 12),
            array(12),
            array(1)
        ]
    );
}

#[test]
fn vectors_pairs_selectors_and_special_registers() {
    let selected =
        |selector: &str, negated| Operand::Selected { register: Register(2), selector: selector.into(), negated };
    assert_eq!(
        operands(".reg .v2 .b32 v; .reg .b32 r; op v, v.y, {r, _}|r, !r, r.b3210, -r, [r, {r}], %ctaid.y, %envreg2;"),
        [
            Vector(vec![register(0), register(1)]),
            register(1),
            Operand::Pair(Vector(vec![register(2), Operand::Sink]).into(), register(2).into()),
            Operand::Not(Register(2)),
            selected("b3210", false),
            selected("", true),
            Operand::Indexed(vec![register(2), Vector(vec![register(2)])]),
            Operand::Special("%ctaid.y".into()),
            Operand::Special("%envreg2".into()),
        ]
    );
}

#[test]
fn branch_tables_and_calls() {
    assert_eq!(
        operands(
            "t: .branchtargets L<2>, end; L0: brx.idx 0, t; L1: p: .callprototype _ (.param .b8 _[]); call k, (), p; end:"
        ),
        [
            Integer(0),
            Labels(vec![0, 1, 2]),
            Operand::Symbol(Symbol::Function(0), 0),
            Operand::List(vec![]),
            Operand::Prototype
        ]
    );
}

#[test]
fn guards_spellings_and_lines() {
    let instruction =
        body(".reg .pred p; /* one\ntwo */ // three\n @!p ld.shared::cta .L2::128B.u32\n;").instructions.remove(0);
    assert_eq!(instruction.guard, Some(Guard { predicate: Register(0), negated: true }));
    assert_eq!((&*instruction.opcode, instruction.ptx_line), ("ld.shared::cta.L2::128B.u32", 4));
}
