//! Shortens the names of template instances, which can fill a screen.

const LONGEST_NAME: usize = 60;
/// CUB and Thrust put their version into an inline namespace.
const VERSION_NAMESPACES: [&str; 2] = ["CUB_", "THRUST_"];

/// Names stand in backquotes.
pub fn shorten_names(text: &str) -> String {
    let parts = text.split('`').enumerate().map(|(index, part)| match part.split_once('<') {
        Some((name, _)) if index % 2 == 1 && part.len() > LONGEST_NAME && part.ends_with('>') => {
            let is_version = |scope: &&str| VERSION_NAMESPACES.iter().any(|start| scope.starts_with(start));
            format!("{}<…>", name.split("::").filter(|scope| !is_version(scope)).collect::<Vec<_>>().join("::"))
        }
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("`")
}

#[cfg(test)]
mod tests {
    use super::shorten_names;

    #[test]
    fn only_long_names_lose_their_arguments() {
        let long = "`cub::CUB_300001_SM_900::for_each<cub::policy_hub_t::policy_500_t, long>`";
        assert_eq!(
            shorten_names(&format!("{long} and `sum<float>`, i < n")),
            "`cub::for_each<…>` and `sum<float>`, i < n"
        );
    }
}
