//! A model's members, each of which uses only earlier ones.

use std::rc::Rc;

use itertools::Itertools;

use super::super::library::{LibraryType, render_use_declarations};
use super::super::text::render_braced;
use super::super::types::Type;
use super::Feature::{self, *};
use super::Rng;
use super::scope::{Routine, Scope, Variable};
use super::statements::MAX_NESTING;

struct Members<'r> {
    scope: Scope<'r>,
    output: Vec<String>,
    /// Conditions on the locations, labels and locals of threads, which only a property may test.
    thread_conditions: Vec<String>,
}

/// What a property can name in a body.
struct BodySummary {
    /// Its locations, or else its labels.
    labels: Vec<String>,
    locals: Vec<Variable>,
}

pub fn gen_members(rng: &Rng, features: Vec<Feature>) -> Vec<String> {
    let mut members = Members { scope: Scope::new(rng, features), output: Vec::new(), thread_conditions: Vec::new() };
    members.add_types();
    members.add_globals();
    members.add_containers();
    members.add_funs();
    members.add_functions();
    members.add_tables();
    members.add_threads();
    members.add_properties();
    members.output.insert(0, render_use_declarations(&members.output));
    members.output
}

impl Members<'_> {
    fn add_for_feature(&mut self, feature: Feature, text: &str) {
        if self.scope.has_feature(feature) {
            self.output.push(text.into());
        }
    }

    fn add_types(&mut self) {
        self.output.push("enum Colour { RED, GREEN, BLUE }".into());
        self.add_for_feature(
            Exceptions,
            "throwable record Failure { int wrap (0, 1) code; }\nrecord SubFailure extends Failure { }",
        );
        self.add_for_feature(Inheritance, "top record Any { }");
        if self.scope.has_feature(ValueRecords) {
            let scope = &self.scope;
            let fields =
                scope.rng.gen_vec(1..=3, |index| Variable::new(format!("part{index}"), scope.gen_simple_type()));
            self.output.push(render_braced("value record Message", &render_declarations(&fields)));
            self.scope.message_fields = fields;
        }
        if self.scope.has_feature(Heap) {
            self.add_record("Node", "", vec![Variable::new("next", Type::Node)]);
        }
        if self.scope.has_feature(Inheritance) {
            self.add_record("Mixin", "", Vec::new());
            self.add_record("Left", " extends Node", Vec::new());
            self.add_record("Right", " extends Node", Vec::new());
            self.add_record("Both", " extends Left, Right, Mixin", Vec::new());
        }
    }

    fn gen_volatility(&self) -> &'static str {
        self.scope.rng.gen_optional(self.scope.weight_for(Volatiles, 50), "volatile ")
    }

    fn add_record(&mut self, name: &'static str, parents: &str, mut fields: Vec<Variable>) {
        fields.push(Variable::new(format!("of{name}"), self.scope.gen_simple_type()));
        let declarations =
            render_declarations(&fields).into_iter().map(|field| self.gen_volatility().to_owned() + &field);
        self.output.push(render_braced(&format!("record {name}{parents}"), &declarations.collect_vec()));
        self.scope.fields.extend(fields.into_iter().map(|field| (name, field)));
    }

    fn add_global(&mut self, variable: Variable, initial: Option<String>) {
        let initial = initial.map_or(String::new(), |value| format!(" := {value}"));
        self.output.push(format!("{}{}{initial};", self.gen_volatility(), variable.to_declaration()));
        self.scope.variables.push(variable);
    }

    fn add_simple_global(&mut self, ty: Type) {
        let initial = self.scope.rng.gen_bool(40).then(|| self.scope.gen_literal(&ty));
        self.add_global(Variable::new(format!("g{}", self.scope.variables.len()), ty), initial);
    }

    fn add_globals(&mut self) {
        self.add_global(Variable::new("clock", Type::Wrap(0, 4)), None);
        self.add_for_feature(Locks, "lock m0 := new lock;\nlock m1 := new lock;");
        self.add_for_feature(Exceptions, "Failure failure := new SubFailure;");
        if self.scope.has_feature(Heap) {
            let record = if self.scope.has_feature(Inheritance) { "Both" } else { "Node" };
            self.add_global(Variable::read_only("root", Type::Node), Some(format!("new {record}")));
        }
        for (feature, name, ty) in [(Inheritance, "any", Type::Any), (Starts, "child", Type::Tid)] {
            if self.scope.has_feature(feature) {
                self.add_global(Variable::new(name, ty), None);
            }
        }
        for _ in 0..self.scope.rng.gen_range(1..=4) {
            self.add_simple_global(self.scope.gen_simple_type());
        }
    }

    fn add_containers(&mut self) {
        let rng = self.scope.rng;
        let mut types = Vec::new();
        for _ in 0..self.scope.weight_for(Arrays, rng.gen_range(1..=2)) {
            let create_array_type = |element, length| Type::Array(Box::new(element), length);
            let element = self.scope.gen_simple_type();
            types.push(weighted!(rng,
                3 => create_array_type(element, Some(rng.gen_range(1..=4))),
                2 => create_array_type(element, None),
                1 => create_array_type(create_array_type(element, Some(rng.gen_range(1..=3))), Some(2)),
                self.scope.weight_for(WideArrays, 10) => create_array_type(element, Some(rng.choose([9, 22, 33, 65, 130]))),
            ));
        }
        for _ in 0..self.scope.weight_for(Collections, rng.gen_range(1..=2)) {
            let element = if self.scope.has_feature(ObjectSets) { Type::Node } else { self.scope.gen_simple_type() };
            self.add_simple_global(element.clone());
            let library_type = if self.scope.has_feature(ObjectSets) {
                LibraryType::from_name(rng.choose_word("Set Multiset"), vec![element])
            } else {
                LibraryType::choose(rng, &element)
            };
            let ty = Type::Library(library_type);
            types.push(ty.clone());
            if !self.scope.has_feature(ObjectSets) && rng.gen_bool(25) {
                types.push(Type::Library(LibraryType::choose(rng, &ty)));
            }
        }
        for ty in types {
            // An initialiser may not choose, block or fail.
            let features = self
                .scope
                .features
                .iter()
                .copied()
                .filter(|&feature| !matches!(feature, Choose | Faults | Collections));
            let initialiser_scope = Scope { features: features.collect(), depth: 0, ..self.scope.clone() };
            let name = format!("g{}", self.scope.variables.len());
            self.add_global(Variable::new(name, ty.clone()), Some(initialiser_scope.gen_allocation(&ty)));
        }
        if let Some(Variable { name, ty, .. }) = self.scope.variables.last().cloned()
            && matches!(ty, Type::Array(..) | Type::Library(_))
            && rng.gen_bool(25)
        {
            self.add_global(Variable::new("alias", ty), Some(name));
        }
    }

    fn add_funs(&mut self) {
        for index in 0..self.scope.weight_for(Funs, self.scope.rng.gen_range(1..=3)) {
            let name = format!("pure{index}");
            let parameter = self.scope.gen_simple_type();
            let result = self.scope.rng.choose([Type::Int, Type::Int, Type::Boolean, parameter.clone()]);
            let parameters = make_parameters(&parameter);
            let scope = self.scope.to_pure().with_variables(parameters.clone());
            let mut body = scope.gen_value(&result);
            if scope.rng.gen_bool(50) {
                let (inner, rest) = scope.bind_variable(result.clone());
                let call = format!("{name}(fuel - 1, {})", scope.gen_value(&parameter));
                let step = if result.is_int() && !result.is_small() { format!(" + {inner}") } else { String::new() };
                body = format!(
                    "fuel == 0 ? {body} : (let {result} {inner} = {call} in {}{step})",
                    rest.gen_value(&result)
                );
            }
            let parameter_list = parameters.iter().map(Variable::to_declaration).join(", ");
            self.output.push(format!("fun {name}({parameter_list}) returns {result} = {body};"));
            self.scope.funs.push(Routine { name, parameter, result: Some(result), throws: false });
        }
    }

    fn add_functions(&mut self) {
        let rng = self.scope.rng;
        for index in 0..self.scope.weight_for(Functions, rng.gen_range(1..=3)) {
            let function = Routine {
                name: format!("f{index}"),
                parameter: self.scope.gen_simple_type(),
                result: rng.gen_bool(70).then(|| self.scope.gen_simple_type()),
                throws: rng.gen_bool(self.scope.weight_for(Exceptions, 60)),
            };
            self.add_body("function", &function.name, make_parameters(&function.parameter), Some(&function));
            self.scope.functions.push(function);
        }
    }

    fn add_tables(&mut self) {
        let mut methods = vec![("byRed", Type::Colour), ("byOther", Type::Colour)];
        self.add_for_feature(Dispatch, "virtual ByColour on Colour { RED -> byRed GREEN -> byOther BLUE -> byOther }");
        if self.scope.has_feature(Heap) {
            methods.extend([("byNode", Type::Node), ("byLeft", Type::Node)]);
            let subtype_entries =
                if self.scope.has_feature(Inheritance) { "Left -> byLeft Right -> byNode Both -> byLeft " } else { "" };
            self.add_for_feature(Dispatch, &format!("virtual ByRecord {{ Node -> byNode {subtype_entries}}}"));
        }
        for (name, parameter) in methods.into_iter().take(self.scope.weight_for(Dispatch, 4) as usize) {
            let receiver = vec![Variable::new("given", parameter.clone())];
            let method = Routine { name: name.into(), parameter, result: Some(Type::Int), throws: false };
            self.add_body("function", name, receiver, Some(&method));
        }
        self.scope.has_tables = self.scope.has_feature(Dispatch);
    }

    fn add_threads(&mut self) {
        let rng = self.scope.rng;
        let may_block = [Await, Locks, Collections].into_iter().any(|feature| self.scope.has_feature(feature));
        let daemon = rng.gen_optional(if may_block { 70 } else { 10 }, "daemon ");
        for index in 0..self.scope.weight_for(Starts, rng.gen_range(1..=2)) {
            let name = format!("Child{index}");
            let parameter = self.scope.gen_simple_type();
            self.add_body(&format!("{daemon}thread"), &name, make_parameters(&parameter), None);
            self.scope.threads.push(Routine { name, parameter, result: None, throws: false });
        }
        for index in 0..rng.choose([1, 2, 2, 2, 3]) {
            let (activation, parameters) = weighted!(rng,
                4 => ("active", Vec::new()),
                i64::from(index == 0) => ("main", Vec::new()),
                1 => ("active [2]", Vec::new()),
                1 => ("active [2]", vec![Variable::read_only("me", Type::Int)]),
            );
            let name = format!("T{index}");
            let summary = self.add_body(&format!("{activation} {daemon}thread"), &name, parameters, None);
            let copy = format!("{name}[{}]", i64::from(activation == "active [2]" && rng.gen_bool(50)));
            self.thread_conditions.extend(rng.try_choose(summary.labels).map(|label| format!("{copy}@{label}")));
            if let Some(local) = rng.try_choose(summary.locals.iter().filter(|local| local.ty.is_small())) {
                self.thread_conditions.push(format!("{copy}.{} == {}", local.name, self.scope.gen_literal(&local.ty)));
            }
        }
        if self.scope.has_feature(Init) {
            let scope =
                Scope { may_block: false, functions: Vec::new(), label_count: Rc::default(), ..self.scope.clone() };
            self.output
                .push(render_braced("init", &[declare_helper_locals(&scope), scope.gen_high_level_body()].concat()));
        }
    }

    fn add_body(
        &mut self,
        keywords: &str,
        name: &str,
        parameters: Vec<Variable>,
        routine: Option<&Routine>,
    ) -> BodySummary {
        let rng = self.scope.rng;
        let result = routine.and_then(|routine| routine.result.clone());
        let mut locals = rng.gen_vec(0..=2, |index| Variable::new(format!("v{index}"), self.scope.gen_simple_type()));
        locals.extend(result.clone().map(|ty| Variable::new("result", ty)));
        let declare = |local: &Variable| {
            if local.ty.is_small() && rng.gen_bool(30) {
                format!("{} := {};", local.to_declaration(), self.scope.gen_literal(&local.ty))
            } else {
                format!(
                    "{}{};",
                    rng.gen_optional(self.scope.weight_for(Transients, 50), "transient "),
                    local.to_declaration()
                )
            }
        };
        let declarations: Vec<_> = locals.iter().map(declare).chain(declare_helper_locals(&self.scope)).collect();
        let parameter_list = parameters.iter().map(Variable::to_declaration).join(", ");
        let returns = result.map_or(String::new(), |ty| format!(" returns {ty}"));
        locals.extend(parameters);
        let may_throw = routine.is_some_and(|routine| routine.throws);
        let scope = Scope {
            routine: routine.cloned(),
            may_throw,
            label_count: Rc::default(),
            ..self.scope.with_variables(locals.clone())
        };
        let code = weighted!(rng,
            scope.weight_for(HighLevel, 1) => scope.gen_high_level_body(),
            scope.weight_for(LowLevel, 1) => scope.gen_low_level_body(&locals),
        );
        let labels = find_labels(&code);
        if !labels.is_empty() {
            self.thread_conditions.push(weighted!(rng,
                2 => format!("{} == 0", labels.iter().map(|label| format!("{name}@{label}")).join(" + ")),
                3 => format!("{name}@{} {}", rng.choose(&labels), rng.choose(["> 0", "== 1", "== 0"])),
            ));
        }
        self.output.push(render_braced(
            &format!("{keywords} {name}({parameter_list}){returns}"),
            &[declarations, code].concat(),
        ));
        BodySummary { labels, locals }
    }

    fn add_properties(&mut self) {
        let scope = self.scope.to_pure();
        let rng = self.scope.rng;
        for index in 0..scope.weight_for(Properties, rng.gen_range(1..=3)) {
            let thread_test = rng.try_choose(&self.thread_conditions).filter(|_| rng.gen_bool(70));
            let thread_test = thread_test.map_or(String::new(), |condition| format!(" && {condition}"));
            self.output.push(weighted!(rng,
                1 => format!("invariant p{index}: !({} && {}{thread_test});", scope.gen_rare_condition(), scope.gen_condition()),
                1 => format!("reachable p{index}: ({} || clock > 0){thread_test};", scope.gen_condition()),
            ));
        }
    }
}

/// Returns the names of the locations and labels that `code` declares.
fn find_labels(code: &[String]) -> Vec<String> {
    let words = code.iter().flat_map(|part| part.split_whitespace()).tuple_windows();
    let names = words.filter(|(keyword, _)| matches!(*keyword, "loc" | "label"));
    names.map(|(_, name)| name.trim_end_matches(':').into()).collect()
}

fn make_parameters(ty: &Type) -> Vec<Variable> {
    vec![Variable::read_only("fuel", Type::Range(0, 2)), Variable::new("given", ty.clone())]
}

fn render_declarations(variables: &[Variable]) -> Vec<String> {
    variables.iter().map(|variable| format!("{};", variable.to_declaration())).collect()
}

/// Declares the loop counters and the exception variable, which no other code writes.
fn declare_helper_locals(scope: &Scope) -> Vec<String> {
    let counters = (1..=MAX_NESTING).map(|level| format!("int round{level};"));
    counters.chain(scope.has_feature(Exceptions).then(|| "Failure caught;".into())).collect()
}
