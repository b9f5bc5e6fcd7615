//! The Rust types that are allowed in an operation's signature.

use super::call::Call;
use super::{Signature, Variable};
use crate::control::Arguments;
use crate::provider::{Argument, Passing, Type};
use crate::scalar::{from_word, to_word};
use crate::{Caller, Choice, Encode, Function, Lazy, OrFail, Scalar, Step, Tid, Tree, Wait, fail};

/// A `typedef` or `ptypedef`.
pub trait ExtensionType: Encode + PartialEq {
    const INDEX: usize;
    /// The type applied to its own variables, which is how its values are stored.
    type Declared: Encode;

    fn type_arguments() -> Vec<Type>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of a BIR operation",
    note = "use bool, i32, i64, f32, f64, Tid, &str, an `Element`, a slice of these, a type of this extension, \
            or Choice, Wait, Caller, Lazy or Function"
)]
pub trait Parameter: Sized {
    fn describe(name: &str, signature: &mut Signature);
    fn take(call: &mut Call) -> Step<Self>;

    /// The value's encoding, for detecting mutation. `None` if an operation cannot mutate it.
    fn content(&self) -> Option<Tree> {
        None
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the result of a BIR operation",
    note = "use bool, i32, i64, f32, f64, Tid, an `Element`, a type of this extension, or a `Step` of one"
)]
pub trait Output {
    fn result_type() -> Option<Type>;
    fn encode_result(self, call: &mut Call) -> Step<Option<Argument>>;
}

fn take_scalar<T: Scalar>(call: &mut Call) -> Step<T> {
    match call.next_argument() {
        Some(&Argument::Word(word)) => Ok(from_word(word)),
        _ => fail("an argument of one word is missing"),
    }
}

macro_rules! scalars {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Parameter for $ty {
            fn describe(name: &str, signature: &mut Signature) {
                signature.push(name, Passing::Plain, Self::bir_type());
            }

            fn take(call: &mut Call) -> Step<Self> {
                call.next_parameter();
                take_scalar(call)
            }
        }

        impl<$($generics)*> Output for $ty {
            fn result_type() -> Option<Type> {
                Some(Self::bir_type())
            }

            fn encode_result(self, _: &mut Call) -> Step<Option<Argument>> {
                Ok(Some(Argument::Word(to_word(self))))
            }
        }
    )*};
}

scalars!([] bool, [] i32, [] i64, [] f32, [] f64, [] Tid, [const N: u8] Variable<N>);

impl<T: ExtensionType> Parameter for T {
    fn describe(name: &str, signature: &mut Signature) {
        signature.push(name, Passing::Plain, Type::Own(T::INDEX, T::type_arguments()));
    }

    fn take(call: &mut Call) -> Step<Self> {
        call.next_parameter();
        let Some(Argument::Value(items)) = call.next_argument() else { return fail("an extension value is missing") };
        super::call::decode_items(items).or_fail(super::call::DECODE_ERROR)
    }

    fn content(&self) -> Option<Tree> {
        Some(self.encode())
    }
}

impl<T: ExtensionType> Output for T {
    fn result_type() -> Option<Type> {
        Some(Type::Own(T::INDEX, T::type_arguments()))
    }

    fn encode_result(self, call: &mut Call) -> Step<Option<Argument>> {
        Ok(Some(Argument::Value(call.encode(&self)?)))
    }
}

impl Output for () {
    fn result_type() -> Option<Type> {
        None
    }

    fn encode_result(self, _: &mut Call) -> Step<Option<Argument>> {
        Ok(None)
    }
}

impl<T: Output> Output for Step<T> {
    fn result_type() -> Option<Type> {
        T::result_type()
    }

    fn encode_result(self, call: &mut Call) -> Step<Option<Argument>> {
        self?.encode_result(call)
    }
}

impl Parameter for String {
    fn describe(name: &str, signature: &mut Signature) {
        signature.push(name, Passing::Plain, Type::String);
    }

    fn take(call: &mut Call) -> Step<Self> {
        call.next_parameter();
        let Some(Argument::Text(text)) = call.next_argument() else { return fail("a string is missing") };
        Ok(text.clone())
    }
}

impl<T: Scalar> Parameter for Vec<T> {
    fn describe(name: &str, signature: &mut Signature) {
        signature.push(name, Passing::Variadic, T::bir_type());
    }

    fn take(call: &mut Call) -> Step<Self> {
        (0..call.remaining_argument_count()).map(|_| take_scalar(call)).collect()
    }
}

impl Parameter for Caller {
    fn describe(name: &str, signature: &mut Signature) {
        signature.push(name, Passing::Caller, Type::Tid);
    }

    fn take(call: &mut Call) -> Step<Self> {
        Tid::take(call).map(Caller)
    }
}

impl<A: Arguments, R: Scalar> Parameter for Function<A, R> {
    fn describe(name: &str, signature: &mut Signature) {
        signature.push(name, Passing::Function(A::types()), R::bir_type());
    }

    fn take(call: &mut Call) -> Step<Self> {
        Ok(Self::new(call.get_answers(), call.next_parameter()))
    }
}

impl<R: Scalar> Parameter for Lazy<R> {
    fn describe(name: &str, signature: &mut Signature) {
        signature.push(name, Passing::Lazy, R::bir_type());
    }

    fn take(call: &mut Call) -> Step<Self> {
        Function::take(call).map(Lazy)
    }
}

impl Parameter for Choice {
    fn describe(_: &str, signature: &mut Signature) {
        signature.operation.chooses = true;
    }

    fn take(call: &mut Call) -> Step<Self> {
        Ok(Choice(call.get_answers()))
    }
}

impl Parameter for Wait {
    fn describe(_: &str, signature: &mut Signature) {
        signature.operation.blocks = true;
    }

    fn take(_: &mut Call) -> Step<Self> {
        Ok(Wait(()))
    }
}
