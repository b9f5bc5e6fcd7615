//! Generates small Promela models that use every statement. Values stay below 4, so that state spaces are small.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;

const GLOBALS: [&str; 3] = ["x", "y", "z"];
const MTYPES: [&str; 3] = ["red", "green", "blue"];

/// What the enclosing statements allow.
#[derive(Clone, Copy, Default)]
struct Scope {
    depth: usize,
    can_break: bool,
    /// An endless loop here would be a step without end, which `pan` cannot search.
    is_atomic: bool,
    is_d_step: bool,
    is_in_for: bool,
}

struct Channel {
    name: String,
    capacity: u8,
    has_mtype_field: bool,
}

struct Generator {
    rng: Rng,
    channels: Vec<Channel>,
    /// Whether the current process has the parameter `port`, which names a channel like the first.
    has_port: bool,
    has_labels: bool,
    uses_priorities: bool,
    label_count: usize,
}

pub fn generate_model(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let uses_priorities = rng.u8(..16) == 0;
    let channel_count = rng.usize(..=3);
    let create_channel = |index| Channel {
        name: if index == 2 { "links[x % 2]".into() } else { format!("c{index}") },
        capacity: rng.u8(u8::from(uses_priorities)..=2) * u8::from(uses_priorities || rng.u8(..4) > 0),
        has_mtype_field: rng.bool(),
    };
    let channels = (0..channel_count).map(create_channel).collect();
    let has_labels = rng.u8(..3) == 0;
    Generator { rng, channels, has_port: false, has_labels, uses_priorities, label_count: 0 }.generate_units()
}

impl Channel {
    fn format_initialiser(&self) -> String {
        format!("[{}] of {{ {}byte }}", self.capacity, if self.has_mtype_field { "mtype, " } else { "" })
    }
}

impl Generator {
    fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn has_chance(&mut self, denominator: u8) -> bool {
        self.rng.u8(..denominator) == 0
    }

    fn generate_units(&mut self) -> String {
        let mut text = format!(
            "#define LIMIT 3\n#define next(v) ((v + 1) % LIMIT)\nmtype = {{ {} }}\n\
             typedef Pair {{ bit flag; byte items[2] = 1 }}\nPair pairs[2]\nbyte x, y = 1, cells[2]\n{}\n\
             inline swap(a, b) {{ byte saved = a; a = b; b = saved }}\n",
            MTYPES.join(", "),
            self.pick(&["unsigned z : 2", "bit z", "short z", "bool z = true"]),
        );
        for channel in &self.channels {
            writeln!(text, "chan {} = {}", channel.name.replace("x % ", ""), channel.format_initialiser()).unwrap();
        }
        let mut runs = Vec::new();
        let process_count = self.rng.usize(2..=3);
        for index in 0..process_count {
            let is_started = index > 0 && self.has_chance(3);
            let count = if process_count == 2 && self.has_chance(3) { 2 } else { 1 };
            text += &self.generate_process(index, (!is_started).then_some(count));
            if is_started {
                let port = if self.has_port { format!(", {}", self.pick(&["c0", "c0", "own"])) } else { String::new() };
                let priority = if self.uses_priorities { " priority 2" } else { "" };
                let run = format!(
                    "{}run P{index}({}{port}){priority}",
                    self.pick(&["", "", "", "child = "]),
                    self.rng.u8(..3)
                );
                runs.push(if count == 2 { format!("for (i : 1 .. 2) {{ {run} }}") } else { run });
            }
        }
        if !runs.is_empty() {
            let own = self.channels.first().map(|channel| format!("chan own = {}; ", channel.format_initialiser()));
            let block = self.pick(&["atomic ", ""]);
            let last = self.pick(&["skip", "skip", "_nr_pr <= 3 -> y = child % 3", "x = 2"]);
            writeln!(
                text,
                "init {{ {}byte i, child; {block}{{ {} }}; {last} }}",
                own.unwrap_or_default(),
                runs.join("; ")
            )
            .unwrap();
        }
        if self.rng.bool() {
            text += &self.generate_claim();
        }
        text
    }

    /// `active_count` is `None` for a process that `init` starts.
    fn generate_process(&mut self, index: usize, active_count: Option<usize>) -> String {
        self.has_port = active_count.is_none() && !self.channels.is_empty();
        let header = match active_count {
            Some(count) => format!("active [{count}] proctype P{index}()"),
            None => format!("proctype P{index}(byte n{})", if self.has_port { "; chan port" } else { "" }),
        };
        let priority = if self.uses_priorities && active_count.is_some() {
            self.pick(&["", " priority 2", " priority 3"])
        } else {
            ""
        };
        let provided = if self.has_chance(10) { " provided (y != 2 || x == 1)" } else { "" };
        let parameter =
            if active_count.is_some() { self.pick(&["byte n; ", "byte n = _pid % 2; ", "byte n = y; "]) } else { "" };
        let [first, second] = [(); 2].map(|()| self.generate_sequence(Scope::default()));
        let last = self.pick(&["skip", "skip", "goto middle", "end: false"]);
        format!(
            "{header}{priority}{provided} {{\n  {parameter}byte m, i, own[2]; mtype colour\n  {first};\n\
             middle: y = y;\n  {second};\n  {last}\n}}\n"
        )
    }

    fn generate_variable(&mut self) -> &'static str {
        self.pick(&[
            "x",
            "y",
            "z",
            "x",
            "y",
            "n",
            "m",
            "n",
            "m",
            "cells[n % 2]",
            "own[x % 2]",
            "pairs[y % 2].items[m % 2]",
            "pairs[0].flag",
        ])
    }

    fn generate_value(&mut self) -> String {
        let [variable, other] = [(); 2].map(|()| self.generate_variable());
        match self.rng.u8(..12) {
            0..3 => self.rng.u8(..3).to_string(),
            3..6 => variable.into(),
            6 | 7 => format!("next({variable})"),
            8 => format!("({variable} {} {other}) & 3", self.pick(&["+", "-", "*", "|", "^", "<<", ">>"])),
            9 => format!("({} -> {variable} : 2)", self.generate_comparison()),
            10 if !self.channels.is_empty() => format!("len({})", self.choose_channel().name),
            _ => self.pick(&["_pid % 2", "~x & 1", "(-y + 4) / 2", "(colour == red)"]).into(),
        }
    }

    fn generate_comparison(&mut self) -> String {
        format!(
            "{} {} {}",
            self.generate_variable(),
            self.pick(&["==", "!=", "!=", "<", "<=", ">", ">="]),
            self.rng.u8(..3)
        )
    }

    fn generate_condition(&mut self, scope: Scope) -> String {
        match self.rng.u8(..12) {
            0 => format!("{} && {}", self.generate_comparison(), self.generate_comparison()),
            1 => format!("{} || !({})", self.generate_comparison(), self.generate_comparison()),
            2 if !scope.is_d_step => "timeout".into(),
            3 if !self.channels.is_empty() => {
                format!("{}({})", self.pick(&["empty", "nempty", "full", "nfull"]), self.choose_channel().name)
            }
            4 if self.has_chance(4) => self.pick(&["_nr_pr > 1", "_last != _pid", "_nr_pr == 2"]).into(),
            _ => self.generate_comparison(),
        }
    }

    fn choose_channel(&mut self) -> Channel {
        let index = self.rng.usize(..self.channels.len());
        let channel = &self.channels[index];
        let name = if index == 0 && self.has_port { "port".into() } else { channel.name.clone() };
        Channel { name, ..*channel }
    }

    fn generate_communication(&mut self, scope: Scope) -> String {
        let Channel { name, capacity, has_mtype_field } = self.choose_channel();
        if capacity == 0 && scope.is_d_step {
            return "skip".into();
        }
        let is_send = self.rng.bool();
        let value = if is_send {
            format!("({})", self.generate_value())
        } else {
            self.pick(&["m", "n", "y", "_", "1", "eval(n)", "own[m % 2]"]).into()
        };
        let colour = self.pick(&["red", "red", "green", "colour", "colour"]);
        let message = match (has_mtype_field, self.rng.bool()) {
            (false, _) => value,
            (true, true) => format!("{colour}, {value}"),
            (true, false) => format!("{colour}({value})"),
        };
        match (is_send, self.rng.u8(..if capacity == 0 { 1 } else { 9 })) {
            (true, 8) => format!("{name}!!{message}"),
            (true, _) => format!("{name}!{message}"),
            (false, 4) => format!("{name}??{message}"),
            (false, 5) => format!("{name}?<{message}>"),
            (false, 6) => format!("{name}?[{message}]"),
            (false, 7) => format!("{name}??[{message}]"),
            (false, 8) => format!("{name}??<{message}>"),
            (false, _) => format!("{name}?{message}"),
        }
    }

    fn generate_assignment(&mut self) -> String {
        format!("{} = {}", self.generate_variable(), self.generate_value())
    }

    /// A statement that may begin an option.
    fn generate_guard(&mut self, scope: Scope) -> String {
        match self.rng.u8(..8) {
            0..3 if !self.channels.is_empty() => self.generate_communication(scope),
            3 => self.generate_assignment(),
            4 if scope.depth < 2 && !scope.is_d_step => {
                let inner = Scope { depth: scope.depth + 1, is_atomic: true, ..scope };
                format!("atomic {{ {} -> {} }}", self.generate_guard(inner), self.generate_sequence(inner))
            }
            _ => self.generate_condition(scope),
        }
    }

    fn generate_sequence(&mut self, scope: Scope) -> String {
        let length = self.rng.usize(1..=2);
        let generate_statement = |index| {
            let statement = self.generate_statement(scope);
            if index == 0 || scope.is_atomic || statement.starts_with("for") || !self.has_chance(6) {
                return statement;
            }
            self.label_count += 1;
            let prefix = if self.has_labels { self.pick(&["end", "accept", "progress"]) } else { "end" };
            format!("{prefix}{}: {statement}", self.label_count)
        };
        (0..length).map(generate_statement).join("; ")
    }

    fn generate_options(&mut self, scope: Scope, has_else: bool) -> String {
        let generate_option = |_| {
            let ending = if scope.can_break && self.has_chance(3) { "; break" } else { "" };
            format!(":: {} -> {}{ending}", self.generate_guard(scope), self.generate_sequence(scope))
        };
        let options = (0..2).map(generate_option).join("\n    ");
        let otherwise = has_else.then(|| format!(" :: else -> {}", self.generate_sequence(scope)));
        options + &otherwise.unwrap_or_default()
    }

    fn generate_statement(&mut self, scope: Scope) -> String {
        let inner = Scope { depth: scope.depth + 1, ..scope };
        let kind_count = if scope.depth < 2 { 24 } else { 13 };
        match self.rng.u8(..kind_count) {
            0..4 if !self.channels.is_empty() && !scope.is_d_step => self.generate_communication(scope),
            4 if !scope.is_d_step => self.generate_condition(scope),
            5 if self.has_chance(2) => {
                format!("assert({} || {} || y < 2)", self.generate_comparison(), self.generate_comparison())
            }
            6 => self.pick(&["skip", "printf(\"%d %e\\n\", x, colour)", "colour = blue"]).into(),
            7 if self.has_chance(3) => self.pick(&["swap(n, y)", "select(m : 0 .. 2)", "select(n : 0 .. x)"]).into(),
            8 if self.uses_priorities => {
                self.pick(&["_priority = 1 + x", "set_priority(0, 3)", "m = get_priority(0)"]).into()
            }
            9 if !scope.is_atomic && scope.depth > 0 && self.has_chance(3) => "m = 0; goto middle".into(),
            13..16 => {
                let has_else = scope.is_d_step || self.rng.bool();
                format!("if {} fi", self.generate_options(inner, has_else))
            }
            16..19 if !scope.is_atomic => {
                let has_else = self.has_chance(4);
                format!("do {} od", self.generate_options(Scope { can_break: true, ..inner }, has_else))
            }
            19 | 20 if !scope.is_d_step => {
                let inner = Scope { is_atomic: true, ..inner };
                format!("atomic {{ {}; {} }}", self.generate_guard(inner), self.generate_sequence(inner))
            }
            21 if !scope.is_d_step => {
                let inner = Scope { is_atomic: true, is_d_step: true, can_break: false, ..inner };
                // SPIN takes a jump to a `d_step` for one into it.
                format!("{{ d_step {{ {}; {} }} }}", self.generate_guard(inner), self.generate_sequence(inner))
            }
            22 if !scope.is_in_for && !scope.is_d_step => {
                let body = self.generate_sequence(Scope { is_in_for: true, can_break: false, ..inner });
                format!("for ({}) {{ {body} }}; i = 0", self.pick(&["i : 0 .. 1", "i in cells"]))
            }
            23 if !scope.is_d_step => {
                let inner = Scope { can_break: false, ..inner };
                let [first, second, last] = [(); 3].map(|()| self.generate_sequence(inner));
                format!(
                    "{{ skip; {{ {first}; {second} }} unless {{ {} -> {last} }} }}",
                    self.generate_guard(Scope { depth: 2, ..inner })
                )
            }
            _ => self.generate_assignment(),
        }
    }

    fn generate_atom(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => "P0[0]@middle".into(),
            1 if !self.channels.is_empty() => "(len(c0) > 0)".into(),
            2 => "(P0[0]:m == 1)".into(),
            _ => format!("({} {} {})", self.pick(&GLOBALS), self.pick(&["==", "!=", "<"]), self.rng.u8(..3)),
        }
    }

    fn generate_formula(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.generate_atom();
        }
        let [left, right] = [depth - 1, 0].map(|depth| self.generate_formula(depth));
        match self.rng.u8(..10) {
            0..6 => format!("{} ({left})", self.pick(&["[]", "<>", "[]", "<>", "!", "[] <>"])),
            _ => format!("({right}) {} ({left})", self.pick(&["U", "W", "V", "->", "&&", "||", "<->"])),
        }
    }

    fn generate_claim(&mut self) -> String {
        let [first, second] = [(); 2].map(|()| self.generate_atom());
        match self.rng.u8(..8) {
            0 => format!("never claim {{ do :: true :: {first} -> break od; accept: do :: {second} od }}\n"),
            1 => format!("never claim {{ do :: true :: {first} -> {second} -> !{first} -> break od }}\n"),
            2 => format!("never claim {{ do :: atomic {{ {first} -> assert({second}) }} :: else od }}\n"),
            _ => format!("ltl claim {{ {} }}\n", self.generate_formula(2)),
        }
    }
}
