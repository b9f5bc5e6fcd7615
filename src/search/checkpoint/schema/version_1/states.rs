//! Reads the unpacked states of version 1.

use super::*;
use crate::search::checkpoint::schema::ColumnShape;

/// Parses an unpacked state: a sequence of zigzag varints, in which interned values are written out in full.
pub struct StateParser<'p> {
    pub schema: &'p current::StateSchema,
    /// Gives the index of the value of this type that has these items.
    pub find_value: &'p dyn Fn(u32, &[current::Item]) -> Option<i64>,
    pub bytes: &'p [u8],
}

impl StateParser<'_> {
    const MAX_VALUE_DEPTH: usize = 1_000;

    /// `None` if the bytes are malformed.
    pub fn parse_state(mut self) -> Option<current::State> {
        let schema = self.schema;
        let object_counts: Vec<_> = schema.regions.iter().map(|_| self.parse_count()).collect::<Option<_>>()?;
        if object_counts.iter().sum::<usize>() > self.bytes.len() {
            return None;
        }
        let globals =
            schema.globals.iter().map(|global| self.parse_word(global.word_type, 0)).collect::<Option<_>>()?;
        let mut regions = Vec::new();
        for (columns, object_count) in schema.regions.iter().zip(object_counts) {
            regions.push((0..object_count).map(|_| self.parse_object(columns)).collect::<Option<_>>()?);
        }
        let threads = (0..self.parse_count()?).map(|_| self.parse_thread()).collect::<Option<_>>()?;
        Some(current::State { globals, regions, threads })
    }

    fn parse_object(&mut self, columns: &[current::Column]) -> Option<current::Object> {
        let parse_column = |column: &current::Column| {
            let length = if column.shape == ColumnShape::Single { 1 } else { self.parse_count()? };
            (0..length).map(|_| self.parse_word(column.word_type, 0)).collect()
        };
        columns.iter().map(parse_column).collect()
    }

    fn parse_thread(&mut self) -> Option<Vec<current::Frame>> {
        let points: Vec<u32> =
            (0..self.parse_count()?).map(|_| self.parse_number()?.try_into().ok()).collect::<Option<_>>()?;
        let parse_frame = |point| {
            let variables = self.schema.get_frame_variables(point)?;
            let words = variables.map(|variable| self.parse_word(variable.word_type, 0)).collect::<Option<_>>()?;
            Some(current::Frame { point, words })
        };
        points.into_iter().map(parse_frame).collect()
    }

    fn parse_word(&mut self, word_type: WordType, depth: usize) -> Option<i64> {
        let WordType::Value(value_type) = word_type else { return self.parse_number() };
        if depth > Self::MAX_VALUE_DEPTH {
            return None;
        }
        let mut items = Vec::new();
        for _ in 0..self.parse_count()? {
            let tag = self.parse_number()?.try_into().ok()?;
            let item_type = self.schema.value_types[value_type as usize].get_item_type(tag)?;
            items.push((tag, self.parse_word(item_type, depth + 1)?));
        }
        (self.find_value)(value_type, &items)
    }

    /// Parses a count of elements that take at least one byte each.
    fn parse_count(&mut self) -> Option<usize> {
        usize::try_from(self.parse_number()?).ok().filter(|&count| count <= self.bytes.len())
    }

    fn parse_number(&mut self) -> Option<i64> {
        let number;
        (number, self.bytes) = postcard::take_from_bytes(self.bytes).ok()?;
        Some(number)
    }
}
