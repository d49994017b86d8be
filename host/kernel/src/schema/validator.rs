//! Walks a value and its schema together, within a budget.

use std::collections::HashSet;
use std::ptr;

use serde_json::{Number, Value};

use super::fault::{Fault, Problem, Step};
use super::scalars::{
    as_integer, compare, equal, has_type, identity, integer_range, is_multiple, text_weight, weight,
};
use super::{Violation, resolve, type_names};
use crate::Object;

/// The budget grows with the value, so that many small values cost no more than one large one.
const BASE_STEPS: usize = 20_000;
const STEPS_PER_NODE: usize = 200;
const MAX_STEPS: usize = 20_000_000;
/// Schemas entered at once, through values, branches and references.
const MAX_DEPTH: usize = 256;

/// Reports the first place where `value` does not fit `schema`. As in serde, `1.0` is not accepted
/// as an integer.
pub fn validate(schema: &Value, value: &Value) -> Result<(), Violation> {
    run(schema, value, false).map(drop)
}

/// Like [`validate`], but accepts `1.0` as an integer. If there are such floats, returns the value
/// with them converted.
pub fn conform(schema: &Value, value: &Value) -> Result<Option<Value>, Violation> {
    let floats = run(schema, value, true)?;
    Ok((!floats.is_empty()).then(|| with_integers(value, &floats.into_iter().collect())))
}

fn run(schema: &Value, value: &Value, takes_floats: bool) -> Result<Vec<*const Value>, Violation> {
    let steps = weight(value)
        .saturating_mul(STEPS_PER_NODE)
        .saturating_add(BASE_STEPS)
        .min(MAX_STEPS);
    let mut validator = Validator {
        root: schema,
        steps,
        depth: 0,
        takes_floats,
        floats: Vec::new(),
    };
    let outcome = validator.check(schema, value);
    // Check the budget here, so that `not` cannot turn running out of steps into a pass.
    if validator.steps == 0 {
        let hint =
            "Make the value smaller or flatter, or simplify the schema's branches and references.";
        return Err(Violation::new(
            "",
            "checking this value takes too many steps or nests too deeply",
            hint,
        ));
    }
    outcome
        .map(|_| validator.floats)
        .map_err(|fault| fault.explain(value))
}

fn with_integers(value: &Value, floats: &HashSet<*const Value>) -> Value {
    match value {
        Value::Number(float) if floats.contains(&ptr::from_ref(value)) => {
            as_integer(float).unwrap_or_else(|| float.clone()).into()
        }
        Value::Array(items) => items
            .iter()
            .map(|item| with_integers(item, floats))
            .collect(),
        Value::Object(object) => object
            .iter()
            .map(|(key, item)| (key.clone(), with_integers(item, floats)))
            .collect(),
        other => other.clone(),
    }
}

/// The keys that passing schemas have evaluated, which `unevaluatedProperties` skips.
#[derive(Default)]
struct Covered<'a> {
    properties: Vec<&'a Object>,
    everything: bool,
}

impl Covered<'_> {
    fn add(&mut self, other: Self) {
        self.properties.extend(other.properties);
        self.everything |= other.everything;
    }
}

type Checked<'a, T = ()> = Result<T, Fault<'a>>;

struct Validator<'a> {
    root: &'a Value,
    steps: usize,
    depth: usize,
    takes_floats: bool,
    /// The floats that passed as integers, known by their addresses so that no path need be kept.
    floats: Vec<*const Value>,
}

impl<'a> Validator<'a> {
    fn spend(&mut self, steps: usize) -> Checked<'a> {
        self.steps = self.steps.saturating_sub(steps);
        require(self.steps > 0, || Problem::Forbidden)
    }

    fn check(&mut self, schema: &'a Value, value: &Value) -> Checked<'a, Covered<'a>> {
        self.spend(if self.depth < MAX_DEPTH {
            1
        } else {
            usize::MAX
        })?;
        let Value::Object(schema) = schema else {
            return require(*schema == true, || Problem::Forbidden).map(|()| Covered::default());
        };
        self.depth += 1;
        let floats = self.floats.len();
        let outcome = self
            .check_keywords(schema, value)
            .inspect_err(|_| self.floats.truncate(floats));
        self.depth -= 1;
        outcome
    }

    fn check_keywords(&mut self, schema: &'a Object, value: &Value) -> Checked<'a, Covered<'a>> {
        self.check_plain_keywords(schema, value)?;
        let mut covered = Covered::default();
        match value {
            Value::Array(items) => self.check_items(schema, items)?,
            Value::Object(object) => covered = self.check_properties(schema, object)?,
            _ => {}
        }
        if let Some(reference) = find(schema, "$ref").and_then(Value::as_str) {
            self.spend(text_weight(reference))?;
            let Some(target) = resolve(self.root, reference) else {
                self.steps = 0;
                return Err(Problem::Forbidden.into());
            };
            covered.add(self.check(target, value)?);
        }
        for part in list(schema, "allOf") {
            covered.add(self.check(part, value)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            if find(schema, keyword).is_some() {
                covered.add(self.check_branches(
                    list(schema, keyword),
                    keyword == "oneOf",
                    value,
                )?);
            }
        }
        if let Some(excluded) = find(schema, "not") {
            require(self.check(excluded, value).is_err(), || Problem::Forbidden)?;
        }
        if let Value::Object(object) = value {
            self.check_other_keys(find(schema, "unevaluatedProperties"), object, &mut covered)?;
            // Last, because a missing key is most often a misspelt one.
            for key in list(schema, "required").iter().filter_map(Value::as_str) {
                self.spend(1 + text_weight(key))?;
                require(object.contains_key(key), || Problem::Missing(key))?;
            }
        }
        Ok(covered)
    }

    /// The keywords that hold no further schema.
    fn check_plain_keywords(&mut self, schema: &'a Object, value: &Value) -> Checked<'a> {
        let mut wants_integer = false;
        if let Some(types) = find(schema, "type") {
            let names = || type_names(types).take(7);
            require(names().any(|name| has_type(value, name)), || {
                Problem::Type(names().collect())
            })?;
            wants_integer = value.is_number() && names().all(|name| name != "number");
        }
        let constant = find(schema, "const").map(std::slice::from_ref);
        for choices in constant.into_iter().chain(
            find(schema, "enum")
                .and_then(Value::as_array)
                .map(Vec::as_slice),
        ) {
            // Comparing short scalars is far cheaper than entering a schema.
            self.spend(choices.iter().map(weight).sum::<usize>() / 8)?;
            require(choices.iter().any(|choice| equal(choice, value)), || {
                Problem::Choice(choices.iter().collect())
            })?;
        }
        let (size, least, most) = match value {
            Value::Number(number) => {
                check_bounds(schema, number)?;
                return if wants_integer {
                    self.check_integer(schema, value, number)
                } else {
                    Ok(())
                };
            }
            Value::String(text) => {
                self.spend(text_weight(text))?;
                (text.chars().count(), "minLength", "maxLength")
            }
            Value::Array(items) => (items.len(), "minItems", "maxItems"),
            Value::Object(object) => (object.len(), "minProperties", "maxProperties"),
            _ => return Ok(()),
        };
        for (keyword, wrong_side) in [
            (least, std::cmp::Ordering::Less),
            (most, std::cmp::Ordering::Greater),
        ] {
            if let Some(Value::Number(bound)) = find(schema, keyword) {
                require(compare(&size.into(), bound) != wrong_side, || {
                    Problem::Bound(keyword, bound.clone())
                })?;
            }
        }
        Ok(())
    }

    fn check_integer(&mut self, schema: &Object, value: &Value, number: &Number) -> Checked<'a> {
        let (least, most) = integer_range(find(schema, "format").and_then(Value::as_str));
        require(compare(number, &least.into()).is_ge(), || {
            Problem::Bound("minimum", least.into())
        })?;
        require(compare(number, &most.into()).is_le(), || {
            Problem::Bound("maximum", most.into())
        })?;
        if number.is_f64() {
            require(self.takes_floats, || Problem::Type(vec!["integer"]))?;
            self.floats.push(value);
        }
        Ok(())
    }

    fn check_items(&mut self, schema: &'a Object, items: &[Value]) -> Checked<'a> {
        let schemas = list(schema, "prefixItems")
            .iter()
            .chain(find(schema, "items").into_iter().cycle());
        for (index, (item, schema)) in items.iter().zip(schemas).enumerate() {
            self.check(schema, item)
                .map_err(|fault| fault.at(Step::Index(index)))?;
        }
        if find(schema, "uniqueItems") == Some(&Value::Bool(true)) {
            let mut seen = HashSet::new();
            for (index, item) in items.iter().enumerate() {
                self.spend(weight(item))?;
                require(seen.insert(identity(item)), || Problem::Repeated)
                    .map_err(|fault| fault.at(Step::Index(index)))?;
            }
        }
        Ok(())
    }

    fn check_properties(
        &mut self,
        schema: &'a Object,
        object: &Object,
    ) -> Checked<'a, Covered<'a>> {
        let properties = find(schema, "properties").and_then(Value::as_object);
        self.spend(object.keys().map(|key| 1 + text_weight(key)).sum())?;
        let declared = || {
            object
                .iter()
                .filter_map(|(key, item)| Some((key, item, properties?.get(key)?)))
        };
        // An enum's tag goes first: with the wrong tag, nothing else about this branch matters.
        for (key, item, schema) in declared().filter(|(_, _, schema)| {
            schema
                .as_object()
                .and_then(|it| find(it, "const"))
                .is_some()
        }) {
            self.check(schema, item)
                .map_err(|fault| fault.at_tag(key))?;
        }
        if let Some(names) = find(schema, "propertyNames") {
            for key in object.keys() {
                self.check(names, &key.as_str().into())
                    .map_err(|fault| fault.about_key(key))?;
            }
        }
        let mut covered = Covered {
            properties: properties.into_iter().collect(),
            everything: false,
        };
        self.check_other_keys(find(schema, "additionalProperties"), object, &mut covered)?;
        for (key, item, schema) in declared() {
            self.check(schema, item)
                .map_err(|fault| fault.at(Step::Key(key.clone())))?;
        }
        Ok(covered)
    }

    fn check_other_keys(
        &mut self,
        schema: Option<&'a Value>,
        object: &Object,
        covered: &mut Covered<'a>,
    ) -> Checked<'a> {
        let Some(schema) = schema.filter(|_| !covered.everything) else {
            return Ok(());
        };
        for (key, item) in object {
            self.spend(covered.properties.len() * (1 + text_weight(key)))?;
            if !covered
                .properties
                .iter()
                .any(|properties| properties.contains_key(key))
            {
                require(*schema != false, || {
                    Problem::UnknownKey(key.clone(), covered.properties.clone())
                })?;
                self.check(schema, item)
                    .map_err(|fault| fault.at(Step::Key(key.clone())))?;
            }
        }
        covered.everything = true;
        Ok(())
    }

    fn check_branches(
        &mut self,
        branches: &'a [Value],
        only_one: bool,
        value: &Value,
    ) -> Checked<'a, Covered<'a>> {
        let (mut covered, mut faults) = (Covered::default(), Vec::new());
        let (start, mut fewest) = (self.floats.len(), None::<Vec<_>>);
        for branch in branches {
            self.spend(0)?;
            match self.check(branch, value) {
                Ok(more) => {
                    covered.add(more);
                    // Convert a float to an integer only if every passing branch needs that.
                    fewest = fewest
                        .into_iter()
                        .chain([self.floats.split_off(start)])
                        .min_by_key(Vec::len);
                }
                Err(fault) => faults.push(fault),
            }
        }
        self.floats.extend(fewest.unwrap_or_default());
        match branches.len() - faults.len() {
            0 => Err(Fault::closest(faults)),
            passed => require(passed == 1 || !only_one, || Problem::Ambiguous).map(|()| covered),
        }
    }
}

fn check_bounds<'a>(schema: &Object, number: &Number) -> Checked<'a> {
    [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
    ]
    .into_iter()
    .try_for_each(|keyword| {
        let Some(Value::Number(bound)) = find(schema, keyword) else {
            return Ok(());
        };
        let holds = match keyword {
            "minimum" => compare(number, bound).is_ge(),
            "maximum" => compare(number, bound).is_le(),
            "exclusiveMinimum" => compare(number, bound).is_gt(),
            "exclusiveMaximum" => compare(number, bound).is_lt(),
            _ => is_multiple(number, bound),
        };
        require(holds, || Problem::Bound(keyword, bound.clone()))
    })
}

fn require<'a>(holds: bool, problem: impl FnOnce() -> Problem<'a>) -> Checked<'a> {
    if holds { Ok(()) } else { Err(problem().into()) }
}

fn list<'a>(schema: &'a Object, keyword: &str) -> &'a [Value] {
    find(schema, keyword)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

/// Most schemas have a few keywords, and comparing those is faster than hashing one.
fn find<'a>(schema: &'a Object, keyword: &str) -> Option<&'a Value> {
    if schema.len() > 16 {
        return schema.get(keyword);
    }
    let found = schema.iter().find(|(key, _)| *key == keyword);
    found.map(|(_, value)| value)
}
