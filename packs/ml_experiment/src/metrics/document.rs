//! The single values and lists of numbers in a JSON document.

use super::{
    ReadError,
    kind::Kind,
    names::{self, Role},
    sheet::Sheet,
    tools,
};

/// How many items of a list can be asked for.
const MAX_ITEMS: usize = 10_000;

/// A value or a list of values, under its keys joined by slashes.
pub struct Entry {
    pub path: String,
    pub line: u64,
    pub is_list: bool,
    pub count: usize,
    /// Each value's text, ended by a line feed.
    values: Vec<u8>,
}

impl Entry {
    pub fn new(path: &[u8], line: u64, is_list: bool) -> Self {
        Self {
            path: String::from_utf8_lossy(path).into(),
            line,
            is_list,
            count: 0,
            values: Vec::new(),
        }
    }

    pub fn push(&mut self, text: &[u8]) {
        self.values.extend(text.iter().map(|&byte| byte.max(b' ')));
        self.values.push(b'\n');
        self.count += 1;
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.values.split(|&byte| byte == b'\n')
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.values().next().unwrap_or_default()).into()
    }
}

pub fn read(entries: Vec<Entry>, sheet: &mut Sheet) -> Result<(), ReadError> {
    let mut items = Vec::new();
    for list in entries
        .iter()
        .filter(|it| it.is_list && sheet.wants_item_of(it.path.as_bytes()))
    {
        for (place, value) in list.values().take(list.count.min(MAX_ITEMS)).enumerate() {
            let mut item = Entry::new(
                format!("{}/{place}", list.path).as_bytes(),
                list.line,
                false,
            );
            item.push(value);
            items.push(item);
        }
    }
    let mut entries = tools::recognise(entries, sheet)?;
    entries.append(&mut items);
    fill(&entries, sheet)
}

/// Lists of one length share their rows; the single values are one more row.
fn fill(entries: &[Entry], sheet: &mut Sheet) -> Result<(), ReadError> {
    let mut groups: Vec<((bool, usize), Vec<&Entry>)> = Vec::new();
    for entry in entries {
        let shape = (!entry.is_list, entry.count);
        match groups.binary_search_by_key(&shape, |group| group.0) {
            Ok(place) => groups[place].1.push(entry),
            Err(place) => groups.insert(place, (shape, vec![entry])),
        }
    }
    let mut seen = Vec::new();
    for ((is_single, count), group) in groups {
        sheet.release()?;
        if is_single && sheet.kind == Kind::Undecided {
            sheet.kind = Kind::Log;
        }
        sheet.group = count as u64;
        if let Some(records) = &mut sheet.records {
            records.last_is_shared = is_single && !records.rows.is_empty();
        }
        let mut columns = Vec::new();
        for entry in group {
            let own_from = if is_single {
                0
            } else {
                entry.path.len() - names::own(&entry.path).len()
            };
            let name = if entry.path.is_empty() {
                "value"
            } else {
                &entry.path
            };
            // A lone `value` is a metric by that name, whatever stands beside it.
            let is_label =
                is_single && matches!(names::role(name), Role::Key | Role::Value | Role::Name);
            let id = sheet.column(name.as_bytes(), (!is_label).then_some(own_from))?;
            seen.resize(sheet.columns.len(), false);
            if std::mem::replace(&mut seen[id], true) {
                sheet.refuse_duplicate(id, entry.line);
            }
            sheet.columns[id].is_list = !is_single;
            columns.push((id, entry.line, entry.values()));
        }
        for _ in 0..count {
            let mut row_line = 0;
            for (id, line, values) in &mut columns {
                sheet.set(*id, values.next().unwrap_or_default(), *line);
                row_line = *line;
            }
            sheet.end_row(row_line)?;
        }
    }
    Ok(())
}
