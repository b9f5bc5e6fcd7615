//! Converts between a [`Memory`] and its interned value.

use bir_ext::provider::Item;

use super::*;

/// A set of views takes a second word if the memory has more than this many.
const VIEWS_PER_WORD: u32 = 64;

struct Encoder<'a> {
    layout: &'a MemoryLayout,
    items: Vec<Item>,
    is_wide: bool,
}

struct Decoder<'a, I> {
    layout: &'a MemoryLayout,
    words: I,
    is_wide: bool,
    view_count: u32,
}

fn pack_flags<const N: usize>(flags: [bool; N]) -> usize {
    flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | usize::from(flag))
}

impl Memory {
    pub fn decode(values: &ValueInterner, value: Word) -> Self {
        if value == 0 {
            return Self::default();
        }
        let layout = get_layout(values);
        let words = values.iter_opaque_words(layout.value_type, value);
        let mut decoder = Decoder { layout, words, is_wide: false, view_count: 0 };
        [decoder.is_wide] = decoder.read_flags();
        let threads = decoder.read_list(Decoder::read_thread);
        let locations = decoder.read_list(Decoder::read_location);
        Self { threads, locations, view_count: decoder.view_count }
    }

    /// Returns the word of the memory's normal form.
    pub fn intern(&mut self, values: &ValueInterner) -> Word {
        let layout = get_layout(values);
        self.normalize(layout);
        if self.threads.is_empty() && self.locations.is_empty() {
            return 0;
        }
        let mut encoder = Encoder { layout, items: Vec::with_capacity(128), is_wide: self.view_count > VIEWS_PER_WORD };
        encoder.write_flags([encoder.is_wide]);
        encoder.write_list(&self.threads, Encoder::write_thread);
        encoder.write_list(&self.locations, Encoder::write_location);
        values.intern_sorted(layout.value_type, &encoder.items)
    }

    /// An abstraction of the memory whose structure does not depend on how threads, objects and indices are numbered.
    pub fn to_unordered_items(&self, values: &ValueInterner) -> Vec<Item> {
        let mut encoder = Encoder { layout: get_layout(values), items: vec![Item::Unordered], is_wide: false };
        for thread in &self.threads {
            encoder.items.push(Item::Ordered);
            encoder.write_thread(thread);
            encoder.items.push(Item::End);
        }
        for location in &self.locations {
            let value_encoding = encoder.layout.targets[location.address.target].value;
            let mut write_fact = |numbers: [usize; 3], known: Views, item: Option<Item>| {
                let threads = self.threads.iter().filter(|thread| thread.current & known != 0);
                for tid in threads.map(|thread| Some(Item::Tid(thread.tid))).chain([item]) {
                    encoder.items.push(Item::Ordered);
                    encoder.write_address(location.address);
                    numbers.into_iter().chain([known.count_ones() as usize]).for_each(|it| encoder.write_number(it));
                    encoder.items.extend(tid.into_iter().chain([Item::End]));
                }
            };
            let newest_index = location.merged.len() + location.history.len() - 1;
            for (index, message) in location.merged.iter().chain(&location.history).enumerate() {
                let flags = pack_flags([message.view != 0, message.is_covered, message.sc_successors.is_some()]);
                let value = value_encoding.filter(|_| index < newest_index).map(|it| it.encode(message.value));
                write_fact([0, index, flags], message.observed, value);
                let BufferSlot { tid, index: buffer_index } = message.buffer_slot;
                write_fact([1, index, buffer_index as usize], message.written, (tid != 0).then_some(Item::Tid(tid)));
            }
            for access in &location.accesses {
                write_fact([2, access.is_write.into(), access.is_plain.into()], access.known, None);
            }
            location.release_views.iter().for_each(|&(tid, _)| write_fact([3, 0, 0], 0, Some(Item::Tid(tid))));
        }
        encoder.items.push(Item::End);
        encoder.items
    }
}

impl Encoder<'_> {
    fn write_number(&mut self, number: usize) {
        self.items.push(Item::Data(number as Word));
    }

    fn write_flags<const N: usize>(&mut self, flags: [bool; N]) {
        self.write_number(pack_flags(flags));
    }

    fn write_views(&mut self, views: Views) {
        self.items.push(Item::Data(views as Word));
        self.items.extend(self.is_wide.then_some(Item::Data((views >> VIEWS_PER_WORD) as Word)));
    }

    fn write_list<T>(&mut self, list: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.write_number(list.len());
        list.iter().for_each(|element| write(self, element));
    }

    fn write_thread(&mut self, thread: &ThreadViews) {
        self.items.push(Item::Tid(thread.tid));
        self.write_number(thread.class.into());
        self.write_flags([thread.is_running, thread.acquire != 0, thread.release != 0, thread.due != 0]);
    }

    fn write_address(&mut self, Address { target, object, index }: Address) {
        self.write_number(target.into());
        let target = &self.layout.targets[target];
        self.items.extend(target.object.map(|(_, encoding)| encoding.encode(object)));
        self.items.extend(target.index.map(|encoding| encoding.encode(index)));
    }

    fn write_location(&mut self, location: &LocationState) {
        self.write_address(location.address);
        self.write_number(location.merged.len());
        self.write_number(location.history.len());
        let value_encoding = self.layout.targets[location.address.target].value.unwrap_or(ItemEncoding::Data);
        let newest_index = location.merged.len() + location.history.len() - 1;
        for (index, message) in location.merged.iter().chain(&location.history).enumerate() {
            self.items.extend((index < newest_index).then(|| value_encoding.encode(message.value)));
            self.write_message(message);
        }
        if !self.layout.is_tso() {
            self.write_list(&location.release_views, |this, &(tid, _)| this.items.push(Item::Tid(tid)));
            self.write_list(&location.accesses, |this, access| {
                this.write_flags([access.is_write, access.is_plain]);
                this.write_views(access.known);
            });
        }
    }

    fn write_message(&mut self, message: &Message) {
        if self.layout.is_tso() {
            self.items.push(Item::Tid(message.buffer_slot.tid));
            return self.write_number(message.buffer_slot.index as usize);
        }
        self.write_flags([
            message.view != 0,
            message.is_covered,
            message.sc_successors.is_some(),
            message.written != 0,
        ]);
        self.write_views(message.observed);
        if message.written != 0 {
            self.write_views(message.written);
        }
        message.sc_successors.iter().flat_map(|pair| pair.iter()).for_each(|it| self.write_sc_successors(it));
    }

    fn write_sc_successors(&mut self, successors: &ScSuccessors) {
        self.write_flags([successors.is_empty(), successors.has_returned]);
        if successors.is_empty() {
            return;
        }
        let ScSuccessors { after_fence, before_fence, separated, ordered_threads, .. } = *successors;
        [after_fence, before_fence, separated, ordered_threads].into_iter().for_each(|views| self.write_views(views));
        self.write_list(&successors.locations, |this, it| {
            this.write_address(it.address);
            [it.accessed, it.accessing_threads, it.arrived_threads]
                .into_iter()
                .for_each(|views| this.write_views(views));
            let positions = [it.first_access, it.first_fenced_access];
            positions.into_iter().for_each(|position| this.write_number(position.0.wrapping_add(1) as usize));
        });
    }
}

impl<I: Iterator<Item = Word>> Decoder<'_, I> {
    #[inline]
    fn read_word(&mut self) -> Word {
        self.words.next().expect("the value encodes a memory")
    }

    fn read_flags<const N: usize>(&mut self) -> [bool; N] {
        let bits = self.read_word();
        std::array::from_fn(|index| bits >> index & 1 != 0)
    }

    fn read_views(&mut self) -> Views {
        let low = Views::from(self.read_word() as u64);
        if self.is_wide { low | Views::from(self.read_word() as u64) << VIEWS_PER_WORD } else { low }
    }

    /// Views are numbered in the order in which they are encoded.
    fn take_view(&mut self, is_present: bool) -> Views {
        self.view_count += u32::from(is_present);
        if is_present { 1 << (self.view_count - 1) } else { 0 }
    }

    fn read_list<T, L: FromIterator<T>>(&mut self, mut read: impl FnMut(&mut Self) -> T) -> L {
        (0..self.read_word()).map(|_| read(self)).collect()
    }

    fn read_thread(&mut self) -> ThreadViews {
        let tid = self.read_word();
        let class = self.read_word() as ThreadClass;
        let [is_running, has_acquire, has_release, has_due] = self.read_flags();
        let [current, acquire, release, due] = [true, has_acquire, has_release, has_due].map(|it| self.take_view(it));
        ThreadViews { tid, class, is_running, current, acquire, release, due }
    }

    fn read_address(&mut self) -> Address {
        let target = TargetId(self.read_word() as u32);
        let layout = self.layout.targets[target];
        let object = layout.object.map_or(0, |_| self.read_word());
        Address { target, object, index: layout.index.map_or(0, |_| self.read_word()) }
    }

    fn read_location(&mut self) -> LocationState {
        let mut location = LocationState { address: self.read_address(), ..LocationState::default() };
        let merged_count = self.read_word();
        let history_count = self.read_word();
        location.merged = (0..merged_count).map(|_| self.read_message(true)).collect();
        location.history = (0..history_count).map(|index| self.read_message(index + 1 < history_count)).collect();
        if !self.layout.is_tso() {
            location.release_views = self.read_list(|this| (this.read_word(), this.take_view(true)));
            location.accesses = self.read_list(|this| {
                let [is_write, is_plain] = this.read_flags();
                PastAccess { is_write, is_plain, known: this.read_views() }
            });
        }
        location
    }

    fn read_message(&mut self, has_value: bool) -> Message {
        let mut message = Message { value: if has_value { self.read_word() } else { 0 }, ..Message::default() };
        if self.layout.is_tso() {
            message.buffer_slot = BufferSlot { tid: self.read_word(), index: self.read_word() as u32 };
            return message;
        }
        let [has_view, is_covered, has_sc_successors, is_written] = self.read_flags();
        message.view = self.take_view(has_view);
        message.is_covered = is_covered;
        message.observed = self.read_views();
        message.written = if is_written { self.read_views() } else { 0 };
        message.sc_successors = has_sc_successors.then(|| Box::new([(); 2].map(|()| self.read_sc_successors())));
        message
    }

    fn read_sc_successors(&mut self) -> ScSuccessors {
        let [is_empty, has_returned] = self.read_flags();
        if is_empty {
            return ScSuccessors::default();
        }
        let [after_fence, before_fence, separated, ordered_threads] = [(); 4].map(|()| self.read_views());
        let locations = self.read_list(|this| {
            let address = this.read_address();
            let [accessed, accessing_threads, arrived_threads] = [(); 3].map(|()| this.read_views());
            let [first_access, first_fenced_access] =
                [(); 2].map(|()| Position((this.read_word() as u32).wrapping_sub(1)));
            LocationSuccessors {
                address,
                accessed,
                accessing_threads,
                arrived_threads,
                first_access,
                first_fenced_access,
            }
        });
        ScSuccessors { after_fence, before_fence, separated, ordered_threads, has_returned, locations }
    }
}
