//! Changes values in YAML text, and checks that nothing else changed.
//!
//! An edit goes in rounds. Each reads the text afresh and makes one move towards the intended
//! value: it writes out an alias or an inherited key that is in the way, or changes one entry.

use std::ptr;

use loopx_kernel::safety::scrub;
use serde_json::{Value, json};

use super::draft::{Draft, Style};
use super::node::{Entry, Kind, Node};
use super::splice::{Place, Splice, Splicer};
use super::{YamlError, reader, source};

/// After this many rounds on one edit, a changed collection is written anew instead of entry by
/// entry.
const ENTRYWISE_ROUNDS: usize = 64;
const MAX_ROUNDS: usize = 256;

/// One change to the value at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Creates missing parents.
    Set(Vec<Step>, Value),
    /// Adds an item to the list there, which it creates if need be.
    Append(Vec<Step>, Value),
    /// Does nothing if nothing is there.
    Remove(Vec<Step>),
}

/// One step of a path: into a map, or into a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// Makes the edits in order, and keeps comments, order and layout. Places that share a value
/// through an anchor keep the old value. The result is parsed again, and refused unless it holds
/// exactly what was intended.
pub fn edit(text: &str, edits: &[Edit]) -> Result<String, YamlError> {
    let (bom, text) = source::split_bom(text);
    let edited = edits.iter().try_fold(text.to_owned(), apply_one)?;
    Ok(format!("{bom}{edited}"))
}

fn apply_one(mut text: String, edit: &Edit) -> Result<String, YamlError> {
    let mut root = reader::read(&text)?;
    let (Edit::Set(path, _) | Edit::Append(path, _) | Edit::Remove(path)) = edit;
    let names = path.iter().map(|step| match step {
        Step::Key(key) => key.clone(),
        Step::Index(index) => index.to_string(),
    });
    let pointer: String = names
        .clone()
        .map(|name| loopx_kernel::schema::pointer_step(&name))
        .collect();
    let line = root.along(&pointer).last().map_or(1, |entry| entry.line);
    let name = scrub(&names.collect::<Vec<_>>().join("."), 200);
    let refuse = |why: &str| {
        YamlError::new(
            line,
            format!("cannot change `{name}`: {why}"),
            "Edit the file by hand.",
        )
    };
    let intended = intended_value(root.to_value(), edit)
        .ok_or_else(|| refuse("the file has something of another kind there"))?;
    for round in 0..MAX_ROUNDS {
        let current = root.to_value();
        if current == intended {
            return Ok(text);
        }
        let splicer = Splicer {
            text: &text,
            style: Style::of(&text, &root),
        };
        let replace_from_depth = if round < ENTRYWISE_ROUNDS {
            usize::MAX
        } else {
            path.len()
        };
        let planner = Planner {
            splicer: &splicer,
            root: &root,
            edit_depth: path.len(),
            replace_from_depth,
        };
        let Some(splices) = planner.next_move(Place::root(&root), &current, &intended, 0) else {
            break;
        };
        let changed = splicer.apply(splices);
        if changed.len() > super::MAX_BYTES {
            return Err(YamlError::new(
                line,
                format!("cannot change `{name}`: the file would be larger than 1 MiB"),
                "Remove what it no longer needs, or split the project.",
            ));
        }
        let Ok(changed_root) = reader::read(&changed) else {
            break;
        };
        // Give up if the move changed any other value.
        if !same_elsewhere(
            &changed_root.to_value(),
            &intended,
            path,
            matches!(edit, Edit::Remove(_)),
        ) {
            break;
        }
        (text, root) = (changed, changed_root);
    }
    Err(refuse(
        "the way that the file is written leaves no safe way to do it",
    ))
}

/// The whole value as it should be after the edit.
fn intended_value(mut whole: Value, edit: &Edit) -> Option<Value> {
    match edit {
        Edit::Set(path, value) => *get_or_create(&mut whole, path)? = value.clone(),
        Edit::Append(path, value) => or_empty(get_or_create(&mut whole, path)?, json!([]))
            .as_array_mut()?
            .push(value.clone()),
        Edit::Remove(path) if path.iter().try_fold(&whole, get).is_none() => {}
        Edit::Remove(path) => match path.split_last()? {
            (Step::Key(key), parents) => drop(
                get_or_create(&mut whole, parents)?
                    .as_object_mut()?
                    .shift_remove(key),
            ),
            (Step::Index(index), parents) => drop(
                get_or_create(&mut whole, parents)?
                    .as_array_mut()?
                    .remove(*index),
            ),
        },
    }
    Some(whole)
}

fn get<'a>(value: &'a Value, step: &Step) -> Option<&'a Value> {
    match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.get(index),
    }
}

fn get_or_create<'a>(whole: &'a mut Value, path: &[Step]) -> Option<&'a mut Value> {
    path.iter().try_fold(whole, |value, step| match step {
        Step::Key(key) => Some(
            or_empty(value, json!({}))
                .as_object_mut()?
                .entry(key)
                .or_insert(Value::Null),
        ),
        Step::Index(index) => value.get_mut(index),
    })
}

fn or_empty(value: &mut Value, empty: Value) -> &mut Value {
    if value.is_null() {
        *value = empty;
    }
    value
}

/// Whether two values agree everywhere off `path`. A removal shifts its neighbours, so they are not
/// compared.
fn same_elsewhere(a: &Value, b: &Value, path: &[Step], removal: bool) -> bool {
    let Some((step, further)) = path
        .split_first()
        .filter(|(_, further)| !(removal && further.is_empty()))
    else {
        return true;
    };
    let others_agree = match (a, b, step) {
        (Value::Object(a), Value::Object(b), Step::Key(key)) => a
            .iter()
            .chain(b)
            .all(|(other, _)| other == key || a.get(other) == b.get(other)),
        (Value::Array(a), Value::Array(b), Step::Index(index)) => {
            a.len() == b.len()
                && a.iter()
                    .zip(b)
                    .enumerate()
                    .all(|(other, (a, b))| other == *index || a == b)
        }
        _ => a.is_null(),
    };
    others_agree
        && get(a, step)
            .zip(get(b, step))
            .is_none_or(|(a, b)| same_elsewhere(a, b, further, removal))
}

struct Planner<'a> {
    splicer: &'a Splicer<'a>,
    root: &'a Node,
    /// The depth of the value that the edit is about.
    edit_depth: usize,
    /// The depth from which a collection that differs is replaced whole.
    replace_from_depth: usize,
}

type Move = Option<Vec<Splice>>;

impl Planner<'_> {
    /// The next move at a place that holds `old` and should hold `new`.
    fn next_move(&self, place: Place, old: &Value, new: &Value, depth: usize) -> Move {
        let node = place.node;
        let by_entry = depth < self.replace_from_depth;
        let is_alias = matches!(node.kind, Kind::Alias(_));
        match (old, new) {
            (Value::Object(_), Value::Object(_)) | (Value::Array(_), Value::Array(_))
                if is_alias =>
            {
                self.expand_alias(place)
            }
            (Value::Object(old), Value::Object(new)) if by_entry => self
                .expand_aliases_of(|shared| ptr::eq(shared, node))
                .or_else(|| {
                    let Some((key, value)) =
                        new.iter().find(|(key, value)| old.get(*key) != Some(value))
                    else {
                        return self
                            .remove_key(place, old.keys().find(|key| !new.contains_key(*key))?);
                    };
                    let draft = match (own_entry(node, key), node.entry(key)) {
                        (Some(entry), _) => {
                            return self.next_move(
                                place.child(entry),
                                old.get(key)?,
                                value,
                                depth + 1,
                            );
                        }
                        (None, Some(inherited)) => Draft::from(&*inherited.node),
                        (None, None) => Draft::from(value),
                    };
                    Some(self.splicer.extend(place, &Draft::entry(key, draft)))
                }),
            (Value::Array(old), Value::Array(new)) if by_entry => {
                self.expand_aliases_of(|shared| ptr::eq(shared, node))
                    .or_else(|| {
                        let index = old
                            .iter()
                            .zip(new)
                            .take_while(|(old, new)| old == new)
                            .count();
                        // Remove a dropped name with its comment. Overwriting it would leave the
                        // comment on the wrong name.
                        let is_dropped = || {
                            depth >= self.edit_depth
                                && old[index].is_string()
                                && new[index..].starts_with(&old[index + 1..])
                        };
                        match (node.written().get(index), new.get(index)) {
                            (None, _) => Some(self.splicer.extend(
                                place,
                                &Draft::List(new.iter().skip(index).map(Draft::from).collect()),
                            )),
                            (Some(entry), Some(item))
                                if old.len() <= new.len() && !is_dropped() =>
                            {
                                self.next_move(place.child(entry), old.get(index)?, item, depth + 1)
                            }
                            (Some(entry), _) => self.remove(place, entry),
                        }
                    })
            }
            _ => self
                .expand_aliases_into(node.start, node.end)
                .or_else(|| Some(vec![self.splicer.replace(place, &new.into())])),
        }
    }

    /// An inherited key can only be removed where it is written, so the merged map is first written
    /// out here.
    fn remove_key(&self, place: Place, key: &str) -> Move {
        let node = place.node;
        if matches!(node.kind, Kind::Alias(_)) {
            return self.expand_alias(place);
        }
        self.expand_aliases_of(|shared| ptr::eq(shared, node))
            .or_else(|| match own_entry(node, key) {
                Some(entry) => self.remove(place, entry),
                None => {
                    let leads_to_key = |entry: &&Entry| {
                        if node.is_map() {
                            entry.merges
                        } else {
                            entry.node.entry(key).is_some()
                        }
                    };
                    self.remove_key(place.child(node.written().iter().find(leads_to_key)?), key)
                }
            })
    }

    fn remove(&self, place: Place, entry: &Entry) -> Move {
        self.expand_aliases_into(entry.start, entry.node.end)
            .or_else(|| Some(vec![self.splicer.remove(place, entry)]))
    }

    fn expand_alias(&self, alias: Place) -> Move {
        Some(vec![self.splicer.replace(alias, &alias.node.into())])
    }

    fn expand_aliases_into(&self, start: usize, end: usize) -> Move {
        self.expand_aliases_of(|shared| start <= shared.start && shared.end <= end)
    }

    /// Writes out every alias of a node that is about to change, if there is any.
    fn expand_aliases_of(&self, will_change: impl Fn(&Node) -> bool) -> Move {
        let (mut splices, mut places) = (Vec::new(), vec![Place::root(self.root)]);
        while let Some(place) = places.pop() {
            places.extend(place.node.written().iter().map(|entry| place.child(entry)));
            if matches!(&place.node.kind, Kind::Alias(target) if will_change(target)) {
                splices.extend(self.expand_alias(place)?);
            }
        }
        (!splices.is_empty()).then_some(splices)
    }
}

fn own_entry<'a>(node: &'a Node, key: &str) -> Option<&'a Entry> {
    node.written()
        .iter()
        .find(|entry| node.is_map() && !entry.merges && entry.key == key)
}
