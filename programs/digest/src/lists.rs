//! Reading lengths as people write them.

use gpu_common::{Error, Result, require};

const NAMES: [&str; 3] = ["A", "B", "C"];
const CELL_SEPARATORS: [char; 3] = [',', ';', '\t'];

/// Whole numbers with commas, semicolons or white space between them.
pub fn parse_lengths(text: &str) -> Result<Vec<u32>> {
    let is_separator = |letter: char| letter.is_whitespace() || ";[]{}()\"".contains(letter);
    let words: Vec<_> =
        text.split(is_separator).map(|word| word.trim_matches(',')).filter(|word| !word.is_empty()).collect();
    if let Some(word) = words.iter().find(|word| words.len() > 1 && word.contains(',')) {
        return Err(Error::Input(format!("{word:?} may be one length or several: use one kind of separator")));
    }
    words.iter().flat_map(|word| word.split(',')).filter(|number| !number.is_empty()).map(parse_length).collect()
}

/// Spreadsheets also write whole numbers as 8479.0 or 8.479E+03. But in 8.000 the point may mark thousands.
fn parse_length(number: &str) -> Result<u32> {
    let value = number.parse().unwrap_or(f64::NAN);
    require!(
        f64::from(value as u32) == value && !number.ends_with(".000"),
        "{number:?} is not a length: give whole base pairs, up to 2000000000"
    );
    Ok(value as u32)
}

/// A, B and C, as three lines or as three columns under those names. A line may start with its name, and then the
/// lines may come in any order. Titles and `#` comments are passed over.
pub fn parse_file(text: &str) -> Result<[Vec<u32>; 3]> {
    let lines = text.trim_start_matches('\u{feff}').split_terminator(if text.contains('\n') { '\n' } else { '\r' });
    let mut rows: Vec<(Option<usize>, Vec<u32>)> = Vec::new();
    let mut columns: Option<Vec<usize>> = None;
    for (number, line) in (1..).zip(lines) {
        let line = line.split('#').next().unwrap_or(line);
        let lengths = |text| parse_lengths(text).map_err(|error| Error::Input(format!("line {number}: {error}")));
        if let Some(columns) = &columns {
            let mut cells = line.split(CELL_SEPARATORS);
            for (&list, cell) in columns.iter().zip(&mut cells) {
                rows[list].1.extend(lengths(cell)?);
            }
            require!(cells.all(|cell| cell.trim().is_empty()), "line {number} has more than three columns");
        } else if rows.is_empty() && header(line).is_some() {
            (columns, rows) = (header(line), vec![(None, Vec::new()); 3]);
        } else if line.contains(|letter: char| letter.is_ascii_digit()) {
            let (label, rest) = split_label(line);
            let is_title = rows.is_empty() && label.contains(char::is_alphabetic);
            match list_named(label) {
                Some(list) => rows.push((Some(list), lengths(rest)?)),
                None if is_title => {}
                None => rows.push((None, lengths(line)?)),
            }
        }
    }
    require!(rows.len() == 3, "expected three lists, A, B and C, one to a line, but found {}", rows.len());
    let mut lists: [Vec<u32>; 3] = Default::default();
    for (place, (name, lengths)) in rows.into_iter().enumerate() {
        let list = name.unwrap_or(place);
        require!(lists[list].is_empty(), "list {} is given twice", NAMES[list]);
        lists[list] = lengths;
    }
    Ok(lists)
}

/// A list's name and what follows its separator, or else all before the first number and the rest.
fn split_label(line: &str) -> (&str, &str) {
    match line.split_once([':', '=', ',', ';', '\t']) {
        Some((label, rest)) if list_named(label).is_some() => (label, rest),
        _ => line.split_at(line.find(|letter: char| letter.is_ascii_digit() || letter == '-').unwrap_or(0)),
    }
}

/// Which list each column holds, if the line names all three.
fn header(line: &str) -> Option<Vec<usize>> {
    let lists: Vec<_> = line
        .trim_end()
        .trim_end_matches(CELL_SEPARATORS)
        .split(CELL_SEPARATORS)
        .map(list_named)
        .collect::<Option<_>>()?;
    (lists.len() == 3 && (0..3).all(|list| lists.contains(&list))).then_some(lists)
}

fn list_named(label: &str) -> Option<usize> {
    let name: String = label.chars().filter(|letter| letter.is_alphanumeric()).collect();
    // "A+B" is the usual name of the double digest.
    NAMES.iter().position(|known| name.eq_ignore_ascii_case(known)).or(name.eq_ignore_ascii_case("AB").then_some(2))
}
