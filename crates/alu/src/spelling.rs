//! An instruction's name, types and modifiers.

use warpcheck_numeric::Rounding;
use warpcheck_ptx::Type;

/// A decoder takes the modifiers that it understands, in any order. If any is left, the instruction is refused.
pub struct Spelling<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    modifiers: Vec<&'a str>,
    selectors: Vec<&'a str>,
}

impl<'a> Spelling<'a> {
    pub fn new(opcode: &'a str, selectors: &[&'a str]) -> Self {
        let mut parts = opcode.split('.');
        let name = parts.next().unwrap_or_default();
        let types = parts.clone().filter_map(Type::from_name).collect();
        let modifiers = parts.filter(|part| Type::from_name(part).is_none()).collect();
        Self { name, types, modifiers, selectors: selectors.to_vec() }
    }

    pub fn is_used_up(&self) -> bool {
        self.modifiers.is_empty() && self.selectors.iter().all(|selector| selector.is_empty())
    }

    /// The type of an instruction that has exactly one.
    pub fn only_type(&self) -> Option<Type> {
        <[Type; 1]>::try_from(&self.types[..]).ok().map(|[ty]| ty)
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        let index = self.modifiers.iter().position(|&other| other == modifier);
        index.map(|index| self.modifiers.remove(index)).is_some()
    }

    pub fn take_one<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(modifier, _)| self.take(modifier)).map(|&(_, choice)| choice)
    }

    /// Whether the mode is `.clamp` rather than `.wrap`.
    pub fn take_clamp(&mut self) -> Option<bool> {
        self.take_one(&[("clamp", true), ("wrap", false)])
    }

    pub fn take_rounding(&mut self) -> Option<Rounding> {
        use Rounding::{Down, NearestEven, Up, Zero};
        self.take_one(&[("rn", NearestEven), ("rz", Zero), ("rm", Down), ("rp", Up)])
    }

    /// The selector of an operand, counted from the destination.
    pub fn take_selector(&mut self, operand: usize) -> &'a str {
        self.selectors.get_mut(operand).map(std::mem::take).unwrap_or_default()
    }
}
