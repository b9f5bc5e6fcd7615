//! Enforces the contract of [`provider`](crate::provider), so that the checker can trust a provider's results.

mod description;
mod guard;
pub(crate) mod outcome;

pub use description::check_description;
pub use guard::guard;
pub use outcome::is_balanced;

/// The kind of a contract violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContractViolation {
    MergesValues,
    SplitsValues,
    HidesReference,
    Unrepeatable,
    FalseEffect,
    Panics,
    Malformed,
}

impl std::fmt::Display for ContractViolation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::MergesValues => "the encoding merges different values",
            Self::SplitsValues => "the encoding splits equal values",
            Self::HidesReference => "a reference is hidden from the checker",
            Self::Unrepeatable => "a result is not repeatable",
            Self::FalseEffect => "an effect declaration is false",
            Self::Panics => "the extension panics",
            Self::Malformed => "the extension breaks the provider interface",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub violation: ContractViolation,
    pub detail: String,
}

impl ContractViolation {
    /// Returns a fault of this kind with `detail` if `condition` is false.
    #[inline]
    pub(crate) fn require(self, condition: bool, detail: &str) -> Result<(), Fault> {
        if condition { Ok(()) } else { Err(self.with_detail(detail)) }
    }

    #[cold]
    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Fault {
        Fault { violation: self, detail: detail.into() }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.violation, self.detail)
    }
}
