//! Threads that call methods on one object of the standard library, and assert on the results.

use super::super::library::{LibraryType, Operand, render_use_declarations};
use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action};
use super::super::types::Type;
use super::gen_result_assertions;

/// An element type, with the model text that creates and inspects its values.
struct Element {
    ty: Type,
    declarations: String,
    /// Expressions without side effects.
    values: Vec<&'static str>,
    /// An `int` expression in the variable `e`.
    hash: String,
}

fn gen_element(rng: &Rng) -> Element {
    let make_element = |ty, declarations: &str, values: &[&'static str], hash: &str| Element {
        ty,
        declarations: declarations.into(),
        values: values.to_vec(),
        hash: hash.into(),
    };
    weighted!(rng,
        4 => make_element(Type::Int, "", &["0", "1", "2"], "e"),
        1 => make_element(Type::Boolean, "", &["false", "true"], "e ? 1 : 0"),
        1 => make_element(Type::Message, "value record Message { int v; }", &["Message(0)", "Message(1)"], "e.v"),
        3 => {
            let declarations = "record Node { int wrap (0, 1) v; }\nNode left := new Node; Node right := new Node;";
            make_element(Type::Node, declarations, &["left", "right", "((Node) null)"], "e == null ? 2 : e.v")
        },
        2 => {
            let declarations = "tid left; tid right;\nthread Child() { loc l: do { } return; }
    init { left := start Child(); right := start Child(); }";
            make_element(Type::Tid, declarations, &["left", "right"], "threadTerminated(e) ? 1 : e == left ? 2 : 0")
        },
        3 => {
            let (extension, query) = rng.choose([
                ("Set", "size"), ("Multiset", "size"), ("Queue", "size"), ("Cell", "get"), ("Semaphore", "available"),
            ]);
            let inner = LibraryType::from_name(extension, Vec::from_iter((extension != "Semaphore").then_some(Type::Int)));
            let gen_object = || inner.gen_constructor_call(rng, &|_| rng.gen_range(0..=1).to_string());
            let declarations = format!("{inner} left := {};\n{inner} right := {};", gen_object(), gen_object());
            make_element(Type::Library(inner), &declarations, &["left", "right"], &format!("{extension}.{query}(e)"))
        },
    )
}

struct Generator<'r> {
    rng: &'r Rng,
    container: LibraryType,
    element: Element,
}

impl Generator<'_> {
    fn gen_operand(&self, operand: Operand) -> String {
        let rng = self.rng;
        match operand {
            Operand::Value(Type::Node) if rng.gen_bool(30) => "(new Node)".into(),
            Operand::Value(ty) | Operand::Lazy(ty) if ty == self.element.ty => {
                (*rng.choose(&self.element.values)).into()
            }
            Operand::Value(Type::Library(ty)) if ty == self.container => rng.choose_word("second second first").into(),
            Operand::Value(Type::Library(_)) => unreachable!("only the container and its elements are library objects"),
            Operand::Value(_) | Operand::Lazy(_) => rng.gen_range(0..=1).to_string(),
            Operand::Lambda { parameter, result } => {
                let hash = if parameter == self.element.ty { "hash(m)" } else { "m" };
                let condition = format!("{hash} {} {}", rng.choose_word("== != >="), rng.choose_word("0 1 r"));
                match result {
                    Type::Boolean => format!("m -> {condition}"),
                    _ => format!("m -> {condition} ? {} : m", self.gen_operand(Operand::Lazy(result))),
                }
            }
        }
    }

    /// Generates a call on `receiver` that adds its result to the local `r`.
    fn gen_call(&self, receiver: &str, ty: &LibraryType, must_write: bool) -> Vec<Instruction> {
        let method = self.rng.choose(ty.list_methods().filter(|method| method.writes || !must_write));
        let call = ty.gen_method_call(self.rng, method, receiver, &|operand| self.gen_operand(operand));
        let text = &call.text;
        let statement = match &call.result {
            None => format!("{text};"),
            Some(Type::Int) => format!("r := r + {text};"),
            Some(Type::Boolean) => format!("r := r + ({text} ? 1 : 0);"),
            Some(Type::Library(result)) if *result == self.container => format!("second := {text};"),
            Some(_) => format!("held := {text}; r := r + hash(held);"),
        };
        call.into_instructions(self.rng, statement)
    }

    fn gen_instructions(&self, must_write: bool) -> Vec<Instruction> {
        let rng = self.rng;
        let element_receiver = rng.choose_word("left right");
        match &self.element.ty {
            Type::Node if rng.gen_bool(20) => {
                let node = rng.choose([element_receiver, "held"]);
                vec![conditional_action(format!("{node} != null"), format!("{node}.v := {node}.v + 1;"))]
            }
            Type::Library(inner) if rng.gen_bool(20) => self.gen_call(element_receiver, inner, true),
            _ if self.container.get_element_type().is_some() && rng.gen_bool(8) => {
                vec![action(format!("r := r + (count m in first : hash(m) == {});", rng.gen_range(0..=1)))]
            }
            _ => self.gen_call(if rng.gen_bool(90) { "first" } else { "second" }, &self.container, must_write),
        }
    }
}

pub fn gen_container_model(rng: &Rng) -> Vec<String> {
    let element = gen_element(rng);
    let container = std::iter::repeat_with(|| LibraryType::choose(rng, &element.ty))
        // `gen_operand` identifies an operand by its type, so the two types must differ.
        .find(|container| Type::Library(container.clone()) != element.ty)
        .expect("the iterator is infinite");
    let generator = Generator { rng, container, element };
    let Generator { container, element, .. } = &generator;
    let gen_object = || container.gen_constructor_call(rng, &|operand| generator.gen_operand(operand));
    let mut members = vec![
        element.declarations.clone(),
        format!("{container} first := {};", gen_object()),
        format!("{container} second := {};", if rng.gen_bool(20) { "first".into() } else { gen_object() }),
        format!("fun hash({} e) returns int = {};", element.ty, element.hash),
    ];
    let locals = format!("int wrap (0, 3) r; {} held;", element.ty);
    let writer_body = rng.gen_vec(1..=3, |index| generator.gen_instructions(index == 0)).concat();
    let copies = if writer_body.len() < 3 { rng.gen_range(1..=2) } else { 1 };
    members.push(Script::new(format!("active [{copies}] daemon thread Writer()"), &locals, writer_body).render(rng));
    let mut checker_body = rng.gen_vec(2..=3, |_| generator.gen_instructions(false)).concat();
    checker_body.push(gen_result_assertions(rng));
    let header = format!("active {}thread Checker()", rng.gen_optional(70, "daemon "));
    members.push(Script::new(header, locals, checker_body).render(rng));
    members.insert(0, render_use_declarations(&members));
    members
}
