//! Proposes the columns that tell a table's runs apart, for a refusal to show.

use std::collections::BTreeMap;

use super::{
    Grouping,
    names::{self, Role},
    number::{self, Cell},
    records::{Records, hash},
    sheet::Sheet,
};

/// How many rows and columns are looked at.
const ROWS: usize = 20_000;
const CANDIDATES: usize = 40;
/// Labels whose rows are parts of one run's evaluation, of which one is to be judged.
const PARTS: &str = "phase split mode stage subset hf_subset dataset set task tasks task_name \
                     prompt_name language lang class category table";

/// `None` if no choice of columns gives each run one row a step.
pub fn grouping(sheet: &Sheet, records: &Records) -> Option<Grouping> {
    let own = records
        .rows
        .len()
        .saturating_sub(records.last_is_shared.into());
    let rows = &records.rows[..own.min(ROWS)];
    let distinct = |ids: &[usize]| {
        let mut keys: BTreeMap<Vec<u8>, usize> = BTreeMap::new();
        for row in rows {
            let key = ids
                .iter()
                .fold(0, |key, id| hash(key, records.cell(row, *id)));
            keys.insert(key.to_le_bytes().into(), 0);
        }
        keys.len()
    };
    let values = |id: usize| rows.iter().map(move |row| records.cell(row, id));
    let is_text = |id: usize| values(id).any(|cell| number::parse(cell, sheet.mark) == Cell::Text);
    let name = |id: usize| sheet.columns[id].name.clone();

    let seed = sheet.seed_column(records);
    let mut found = Grouping {
        seed_column: seed.map(name),
        ..Grouping::default()
    };
    let (mut key, mut candidates): (Vec<usize>, Vec<_>) = (seed.into_iter().collect(), Vec::new());
    for (id, column) in sheet
        .columns
        .iter()
        .enumerate()
        .filter(|it| Some(it.0) != seed)
    {
        let loose = names::loose(&column.name);
        let is_part =
            names::is_in(names::own(&loose), PARTS) || (column.role == Role::Index && is_text(id));
        if matches!(column.role, Role::Axis(_) | Role::Key) {
            key.push(id);
        } else if is_part && distinct(&[id]) > 1 {
            key.push(id);
            if values(id).any(|cell| cell == b"holdout") && distinct(&[id]) == 2 {
                continue;
            }
            let texts = || values(id).map(String::from_utf8_lossy);
            let is_usual =
                |value: &str| names::is_in(value, names::VALIDATION) || value == "macro avg";
            let value = texts()
                .find(|it| is_usual(it))
                .or(texts().find(|it| !it.is_empty()));
            found.filters.push((name(id), value?.into_owned()));
        } else if matches!(
            column.role,
            Role::Unseen | Role::Split | Role::Name | Role::Trial(_)
        ) && candidates.len() < CANDIDATES
            && !column.asked
            && (sheet.file.format != "log" || column.role == Role::Split)
            && (names::parameter(&loose).is_some()
                || !(names::is_measurement(&loose) || names::is_bookkeeping(&loose)))
        {
            let count = distinct(&[id]);
            let is_marked = column.role == Role::Split || names::parameter(&loose).is_some();
            // With seeds, a name that differs on every row is the run's and not the arm's.
            if count > 1 && (seed.is_none() || count < rows.len()) {
                let rank = (count == rows.len(), !is_text(id), !is_marked, count, id);
                candidates.insert(candidates.partition_point(|other| *other < rank), rank);
            }
        }
    }
    let with = |more: &[usize]| distinct(&[&key, more].concat());
    let all: Vec<usize> = candidates.iter().map(|rank| rank.4).collect();
    let mut arms: Vec<usize> = Vec::new();
    if with(&[]) < rows.len() {
        arms.extend(all.iter().find(|id| with(&[**id]) == rows.len()));
    }
    for id in &all {
        let known = with(&arms);
        if known < rows.len() && with(&[&arms[..], &[*id]].concat()) > known {
            arms.push(*id);
        }
    }
    found.arm_columns = arms.iter().map(|id| name(*id)).collect();
    let is_useful = found.splits() || !found.filters.is_empty();
    (is_useful && with(&arms) == rows.len()).then_some(found)
}
