//! What the conformance suite cannot ask a GPU: refusals, and lanes that are shared or inactive.

use warpcheck_alu::{Input, Mask, Row, decode, families};

#[test]
fn no_form_ignores_an_unknown_modifier_or_selector() {
    for opcode in families().iter().flat_map(|family| family.opcodes()) {
        assert!(decode(&format!("{opcode}.new"), &[]).is_none(), "{opcode}");
        assert!(decode(&opcode, &["", "q9"]).is_none(), "{opcode}");
    }
}

#[test]
fn a_modifier_is_refused_where_it_has_no_meaning() {
    let opcodes = "add.sat.u32 add.ftz.f64 add.rn.rz.f32 add.rz.f16 fma.f32 mul.s32 mul.wide.u64 min.xorsign.f32 \
        setp.lt.b32 setp.ltu.s32 cvt.s32.f32 cvt.rs.f16x2.f32 cvt.rn.satfinite.e2m1x2.f32 lop3.or.b32 add.f32x2 add .";
    for opcode in opcodes.split_whitespace() {
        assert!(decode(opcode, &[]).is_none(), "{opcode}");
    }
    assert!(decode("vshl.u32.u32.u32.sat.clamp", &["b0"]).is_none());
}

#[test]
fn active_lanes_combine_their_own_value_with_a_shared_one() {
    let own: [Row; 4] = std::array::from_fn(|warp| Row(std::array::from_fn(|lane| (warp * 32 + lane) as u32)));
    let inputs = [Input::by_lane(&own), Input::same_in_each_warp(&[Row([1000; 32])]), Input::ABSENT, Input::ABSENT];
    let active: Mask = [5, 70, 127].into_iter().collect();
    // The first has a vector loop, and the second shares the scalar one.
    for opcode in ["add.u32", "add.cc.u32"] {
        let mut output = [Row::default(); 4];
        decode(opcode, &[]).unwrap().outputs[0].apply(&mut output, &inputs, &active);
        assert_eq!([output[0].0[5], output[2].0[6], output[3].0[31]], [1005, 1070, 1127], "{opcode}");
    }
}

#[test]
fn only_a_new_nan_or_infinity_in_an_active_lane_is_found() {
    let [one, large, infinity, nan] = [1.0, f32::MAX, f32::INFINITY, f32::NAN].map(f32::to_bits);
    let cases = [
        ("add.f32", one, one, false),
        ("add.f32", large, large, true),
        ("add.f32", infinity, one, false),
        ("sub.f32", infinity, infinity, true),
        ("add.f32", nan, one, false),
        ("div.rm.f32", one, 0, true),
        ("mul.f16x2", 0x7000_3c00, 0x7000_3c00, true),
        ("add.u32", infinity - 1, 1, false),
    ];
    for (opcode, a, b, is_new) in cases {
        let operation = decode(opcode, &[]).unwrap().outputs[0];
        let (rows, mut output) = ([[Row([a; 32])], [Row([b; 32])]], [Row::default()]);
        let inputs = [Input::by_lane(&rows[0]), Input::by_lane(&rows[1]), Input::ABSENT, Input::ABSENT];
        let is_suspect = operation.apply(&mut output, &inputs, &Mask::single(9));
        let found = operation.first_non_finite(&output, &inputs, &Mask::single(9)).filter(|_| is_suspect);
        assert_eq!(found, is_new.then_some(9), "{opcode} {a:x} {b:x}");
        assert_eq!(operation.is_newly_non_finite(output[0].0[9].into(), [a.into(), b.into(), 0, 0]), is_new);
    }
}
