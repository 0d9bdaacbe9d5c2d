//! Phrases that the wording of many findings shares.

/// "1 launch", "2 launches".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// The index of a thread or a block.
pub fn coordinates([x, y, z]: [u32; 3]) -> String {
    format!("({x},{y},{z})")
}
