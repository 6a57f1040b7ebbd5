//! Guesses what a mistyped word was meant to be.

/// The nearest of `known`, if a slip or two would explain `typed`.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (typed, slips) = (typed.to_lowercase(), if typed.len() > 4 { 2 } else { 1 });
    let likely = known.into_iter().filter(|word| word.len().abs_diff(typed.len()) <= slips);
    let distances = likely.map(|word| (strsim::osa_distance(&typed, &word.to_lowercase()), word));
    distances.min().filter(|(distance, _)| *distance <= slips).map(|(_, word)| word)
}
