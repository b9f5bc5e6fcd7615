//! Small random edits of a text. Most work on whole words, so that the result gets past the lexer.

use fastrand::Rng;

#[rustfmt::skip]
const EDGE_CASE_TOKENS: &[&str] = &[
    "(", ")", "[", "]", "[ ]", "{", "}", "<", ">", ";", ",", ":", ".", "..", "...", "?", "@", "->", ":=", "=", "=>", "-", "!",
    "\"", "'", "'a", "\\", "\\u", "/*", "*/", "//", "{|", "|}", ".|a|.", "+|`|+", "#", "\0", "\r", "\u{feff}", "\u{a0}", "“", "é", "𝑛",
    "0", "-1", "255", "65536", "2147483647", "2147483648", "4294967296", "18446744073709551616", "1e999", "0x", "5L", "1.5f",
];
const TRIVIA: &[&str] = &[
    " ",
    "\t",
    "\n",
    "\n\n\n",
    "\r\n",
    " // é\n",
    "\n// a\n",
    "\n      // b\n\n",
    "/**/",
    " /* c */ ",
    "\n/* d\n e */",
    "\x0c",
];

/// Splits `text` into alphanumeric runs, whitespace runs and single other characters.
fn split_words(text: &str) -> Vec<&str> {
    let mut rest = text;
    std::iter::from_fn(|| {
        let first = rest.chars().next()?;
        let is_same_class =
            |c: char| c.is_alphanumeric() && first.is_alphanumeric() || c.is_whitespace() && first.is_whitespace();
        let word;
        (word, rest) = rest.split_at(rest.find(|c| !is_same_class(c)).unwrap_or(rest.len()).max(first.len_utf8()));
        Some(word)
    })
    .collect()
}

/// Applies random edits to `text`. `donor_text` is in the same language and supplies lines to splice in.
pub fn mutate_text(rng: &mut Rng, text: &str, donor_text: &str) -> String {
    let mut words = split_words(text);
    let donor_words = split_words(donor_text);
    for _ in 0..[1, 1, 1, 2, 3, 8][rng.usize(..6)] {
        if words.is_empty() {
            break;
        }
        let index = rng.usize(..words.len());
        let range = index..words.len().min(index + rng.usize(1..12));
        match rng.u8(..12) {
            0 => _ = words.drain(range),
            1 => words.insert(index, EDGE_CASE_TOKENS[rng.usize(..EDGE_CASE_TOKENS.len())]),
            2 => words[index] = EDGE_CASE_TOKENS[rng.usize(..EDGE_CASE_TOKENS.len())],
            3 => words[index] = rng.choice(bircheck::frontend::syntax::list_keywords().collect::<Vec<_>>()).unwrap(),
            4 => _ = words.splice(index..index, words[range].repeat([1, 1, 3, 30, 1_100][rng.usize(..5)])),
            5 if rng.bool() => words.truncate(index),
            6 | 7 => {
                let donor = if rng.bool() { words.clone() } else { donor_words.clone() };
                let lines: Vec<_> = donor.split_inclusive(|word| word.contains('\n')).collect();
                let start = words[..index].iter().rposition(|word| word.contains('\n')).map_or(0, |end| end + 1);
                words.splice(start..start, rng.choice(lines).unwrap_or_default().iter().copied());
            }
            // Replace a name with a name or a number with a number, so that the mutant reaches semantic analysis.
            mutation => {
                let is_in_class: fn(char) -> bool = if mutation == 8 { char::is_numeric } else { char::is_alphabetic };
                let candidate_indices: Vec<_> = (0..words.len())
                    .filter(|&candidate_index| words[candidate_index].starts_with(is_in_class))
                    .collect();
                let donors = candidate_indices
                    .iter()
                    .map(|&candidate_index| words[candidate_index])
                    .chain(EDGE_CASE_TOKENS.iter().copied().filter(|token| token.starts_with(is_in_class)));
                if let (Some(word), Some(&candidate_index)) =
                    (rng.choice(donors.collect::<Vec<_>>()), rng.choice(&candidate_indices))
                {
                    words[candidate_index] = word;
                }
            }
        }
    }
    words.concat()
}

/// Returns `text` with random whitespace and comments between its tokens.
pub fn randomize_whitespace(rng: &mut Rng, text: &str) -> String {
    let insertion_period = [2, 10, 50, u32::MAX][rng.usize(..4)];
    let line_end = if rng.bool() { "\n" } else { " " };
    let code = text.lines().map(|line| line.split("//").next().unwrap_or_default()).collect::<Vec<_>>().join(line_end);
    let header = if rng.u8(..8) == 0 { "// line: 1\n" } else { "" };
    let pieces = split_words(&code).into_iter().flat_map(|word| {
        let is_boundary = word.trim().is_empty() || matches!(word, "(" | ")" | "[" | "]" | ";" | "," | "{" | "}");
        let mut choose_trivia =
            || if is_boundary && rng.u32(..insertion_period) == 0 { TRIVIA[rng.usize(..TRIVIA.len())] } else { "" };
        [choose_trivia(), word, choose_trivia()]
    });
    [header].into_iter().chain(pieces).collect()
}
