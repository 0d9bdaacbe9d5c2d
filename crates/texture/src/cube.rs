//! From a direction to a face of a cube map, and across its edges.

/// For each face, the axis and sign of the direction that give its s and its t.
const FACES: [[(usize, f32); 2]; 6] = [
    [(2, -1.0), (1, -1.0)],
    [(2, 1.0), (1, -1.0)],
    [(0, 1.0), (2, 1.0)],
    [(0, 1.0), (2, -1.0)],
    [(0, 1.0), (1, -1.0)],
    [(0, -1.0), (1, -1.0)],
];

/// The face that a direction points at, and the normalised coordinates there.
pub(crate) fn project(direction: [f32; 3]) -> (u32, [f32; 3]) {
    let face = face(direction);
    let major = f64::from(direction[face / 2].abs().max(f32::MIN_POSITIVE));
    let [s, t] = FACES[face].map(|(axis, sign)| {
        // Cut to a width that an `f32` holds, so that the conversion cannot round up into the next texel.
        const SCALE: f64 = (1 << 23) as f64;
        (((f64::from(sign * direction[axis]) / major + 1.0) / 2.0 * SCALE).floor() / SCALE) as f32
    });
    (face as u32, [s, t, 0.0])
}

/// The face and texel that lie just past one edge of a face.
pub(crate) fn across_edge(face: u32, texel: [i64; 2], size: u32) -> (u32, [u32; 2]) {
    // In half texels from the cube's centre. Folded over the edge, the texel lies half a texel below this face.
    let size = size as f32;
    let mut direction = [0.0; 3];
    direction[face as usize / 2] = if face.is_multiple_of(2) { size - 1.0 } else { 1.0 - size };
    for ((axis, sign), index) in FACES[face as usize].into_iter().zip(texel) {
        direction[axis] = sign * (2.0 * index as f32 + 1.0 - size).clamp(-size, size);
    }
    let neighbour = self::face(direction);
    (neighbour as u32, FACES[neighbour].map(|(axis, sign)| ((sign * direction[axis] + size) / 2.0) as u32))
}

/// A tie goes to z, then to y.
fn face(direction: [f32; 3]) -> usize {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    2 * axis + usize::from(direction[axis] < 0.0)
}
