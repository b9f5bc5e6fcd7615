//! The standard operations are lowered to primitives on inline words and tries. Their providers are the reference.

use bircheck::engine::ModelInstance;
use bircheck::ir::{self, Reductions, Sort};
use bircheck::search::{Options, search};
use bircheck::state::values::RankTable;
use bircheck::support::tuning::Tuning;
use bircheck::trail::Concretizer;
use itertools::Itertools;

use crate::tests::differential::compare::{Failure, Lower, check_equal, with_instance, with_lowered_instance};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::reductions::create_reference_options;
use crate::tests::differential::{compare_generated_models, get_seed_override};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..24;

/// Compares the counts, the violations with their messages, and the trails. Returns whether the model has a collection.
fn compare_with_providers(text: &str, _seed: u64) -> Result<bool, Failure> {
    if !text.contains("use ") {
        return Ok(false);
    }
    let max_depth = with_instance(text, |instance| Ok(run_naive_search(instance).max_depth))?;
    let options = Options { all_errors: true, max_depth, ..create_reference_options(Reductions::NONE) };
    let search_lowered = |lower: Lower| {
        with_lowered_instance(text, &options, lower, |instance| {
            let outcome = search(instance, &options, Tuning::DEFAULT, &Concretizer);
            let has_collection = instance.values.program.value_types.iter().any(|ty| ty.collection_kind.is_some());
            Ok(((outcome.states, outcome.transitions, outcome.violations), has_collection))
        })
    };
    let (expected, has_collection) = search_lowered(ir::lower_to_provider_calls)?;
    let (actual, _) = search_lowered(ir::lower_instrumented)?;
    check_equal("the providers' outcome", &expected, &actual)?;
    Ok(has_collection)
}

#[test]
fn standard_operations_agree_with_their_providers() {
    let results = compare_generated_models(get_seed_override().unwrap_or(DEFAULT_SEEDS), compare_with_providers);
    let collection_count = results.iter().filter(|&&has_collection| has_collection).count();
    assert!(
        10 * collection_count >= results.len(),
        "only {collection_count} of {} models have a collection",
        results.len()
    );
}

const NESTED_RECORD_MODEL: &str = "system Order {
  use Set;
  value record Inner { long first; long second; }
  value record Outer { long first; Inner inner; long last; }
  Set.type<Outer> members := Set.create<Outer>(Outer(0, Inner(0, 0), 0));
  active thread T() { skip; }
}";

/// The fields include some that a sort key cannot represent, and the larger sets have ids that get no rank.
#[test]
fn records_are_listed_in_the_order_of_their_fields() {
    let check_order = |instance: ModelInstance| {
        let values = instance.values;
        let types = &values.program.value_types;
        let set_type = types.position(|ty| ty.collection_kind.is_some()).unwrap();
        let Sort::Value(outer_type) = types[set_type].parameters[0] else { panic!("the elements are records") };
        let Sort::Value(inner_type) = types[outer_type].parameters[1] else { panic!("the field is a record") };
        let mut rng = fastrand::Rng::with_seed(0);
        let mut rank_table = RankTable::default();
        for size in (0..40).chain([2_000]) {
            let generate_field =
                |_| rng.choice([i64::MIN, -3, -2, -1, 0, 1, 32_764, 32_765, 32_766, i64::MAX]).unwrap();
            let fields: Vec<_> = (0..4 * size).map(generate_field).collect();
            let intern_record = |&[first, inner_first, inner_second, last]: &[i64; 4]| {
                let inner = values.get_record_store(inner_type).intern(&[inner_first, inner_second]);
                values.get_record_store(outer_type).intern(&[first, inner, last])
            };
            let records = fields.as_chunks::<4>().0;
            let mut ids = records.iter().map(intern_record).unique().collect_vec();
            let expected = records.iter().sorted().dedup().map(intern_record).collect_vec();

            let set = ids.iter().fold(0, |set, &id| values.get_collection_store(set_type).update(set, id, Some(1)));
            let items = values.to_vec(set_type, set).into_iter();
            let elements = items.filter_map(|item| values.get_item_word(set_type, item)).map(|(_, id)| id);
            assert_eq!(elements.collect_vec(), expected);
            rank_table.sort_values(values, outer_type, &mut ids);
            assert_eq!(ids, expected);
        }
        Ok(())
    };
    with_instance(NESTED_RECORD_MODEL, check_order).unwrap();
}
