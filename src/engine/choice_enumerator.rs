//! Enumerates all combinations of the choices in a step, by re-executing the step for each.

#[derive(Default)]
pub struct ChoiceEnumerator {
    /// For each choice point, the selected alternative and the number of alternatives.
    choices: Vec<(u32, u32)>,
    next_index: usize,
}

impl ChoiceEnumerator {
    /// Returns the current execution's choice in `0..count`.
    #[inline]
    pub fn choose(&mut self, count: u32) -> u32 {
        if count == 1 {
            return 0;
        }
        if self.next_index == self.choices.len() {
            self.choices.push((0, count));
        }
        self.next_index += 1;
        let (choice, _) = self.choices[self.next_index - 1];
        choice
    }

    /// The number of choices made so far in the current execution.
    #[inline]
    pub fn depth(&self) -> usize {
        self.next_index
    }

    /// Advances to the next combination. After the last one, resets and returns false.
    #[inline]
    pub fn advance(&mut self) -> bool {
        self.next_index = 0;
        while let Some((choice, count)) = self.choices.last_mut() {
            *choice += 1;
            if choice < count {
                return true;
            }
            self.choices.pop();
        }
        false
    }
}
