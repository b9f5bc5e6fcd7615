//! How the time to fill a collection grows with its size. A ratio of at most 10 means linear growth.

use std::fs;

use crate::measure::{self, Result, format_count};

const SMALL_SIZE: u64 = 10_000;
const LARGE_SIZE: u64 = 100_000;

struct Collection {
    name: &'static str,
    type_arguments: &'static str,
    /// The call that adds the integer `i` to `values`.
    insertion: &'static str,
}

const COLLECTIONS: [Collection; 6] = [
    Collection { name: "Set", type_arguments: "int", insertion: "add(values, i)" },
    Collection { name: "Map", type_arguments: "int, int", insertion: "put(values, i, i)" },
    Collection { name: "Multiset", type_arguments: "int", insertion: "add(values, i)" },
    Collection { name: "List", type_arguments: "int", insertion: "add(values, i)" },
    Collection { name: "Queue", type_arguments: "int", insertion: "enqueue(values, i)" },
    Collection { name: "Stack", type_arguments: "int", insertion: "push(values, i)" },
];

impl Collection {
    fn generate_model(&self, size: u64) -> String {
        let Self { name, type_arguments, insertion } = self;
        format!(
            "system Fill {{
  use {name};
  {name}.type<{type_arguments}> values := {name}.create<{type_arguments}>();
  init {{ for i in 0 .. {size} do {name}.{insertion}; end }}
  active thread Reader() {{ assert {name}.size(values) == {size}; }}
}}
"
        )
    }

    fn measure_seconds(&self, size: u64) -> Result<f64> {
        let directory = tempfile::tempdir()?;
        let path = directory.path().join(format!("fill_{}_{size}.bir", self.name));
        fs::write(&path, self.generate_model(size))?;
        let (cost, _) = measure::measure_check(&path, &[])?;
        Ok(cost.seconds)
    }
}

pub fn print_scaling() -> Result {
    let mut rows = Vec::new();
    for collection in COLLECTIONS {
        let small_seconds = collection.measure_seconds(SMALL_SIZE)?;
        let large_seconds = collection.measure_seconds(LARGE_SIZE)?;
        let ratio = large_seconds / small_seconds;
        rows.push(format!("| `{}` | {small_seconds:.3} s | {large_seconds:.3} s | {ratio:.1}× |", collection.name));
    }
    let [small_heading, large_heading] =
        [SMALL_SIZE, LARGE_SIZE].map(|size| format!("{} elements", format_count(size)));
    crate::print_table(&["collection", &small_heading, &large_heading, "ratio"], &rows);
    Ok(())
}
