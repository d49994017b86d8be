//! Logs as tools print them: named numbers, JSON behind a prefix, or `step name value` lines.
//! Every other line is prose, and is passed over.

use super::{
    ReadError, json,
    names::{EPOCH, Role},
    pairs::{self, Pair, Roles},
    sheet::Sheet,
    source::{Line, Source, is_remark, refuse_conflict, trim},
};

/// What LightGBM, XGBoost, fairseq, Keras, Lightning and plain scripts print as they stop early.
const STOPPED_EARLY: [&str; 8] = [
    "early stopping, best iteration",
    "stopping. best iteration",
    "early stop since",
    ": early stopping",
    "signaling trainer to stop",
    "early stopping triggered",
    "early stopping at",
    "stopped early",
];

struct Log<'s, 'a> {
    sheet: &'s mut Sheet<'a>,
    has_triples: bool,
    roles: Roles,
    /// The latest step and epoch, as name and value, for the lines that state none.
    step: Option<(String, String)>,
    epoch: Option<(String, String)>,
    /// The line before announced the best iteration, which this one repeats.
    is_recap: bool,
    /// The values on this line, by column.
    seen: Vec<(usize, String)>,
}

/// Where JSON or a Python dictionary begins.
fn object_start(line: &[u8]) -> Option<usize> {
    line.windows(2)
        .position(|pair| matches!(pair, [b'{', b'"' | b'\'']))
}

/// Whether a line holds a named number or a record.
pub fn has_values(line: &[u8]) -> bool {
    let is_value = |pair: &Pair| pair.role == Role::Metric;
    !is_remark(line)
        && ((object_start(line).is_some() && trim(line).ends_with(b"}"))
            || pairs::scan(&String::from_utf8_lossy(line), &mut Roles::default())
                .iter()
                .any(is_value))
}

pub fn is_triple(line: &[u8]) -> bool {
    pairs::triple(&String::from_utf8_lossy(line)).is_some()
}

pub fn read(source: &mut Source, sheet: &mut Sheet, has_triples: bool) -> Result<(), ReadError> {
    sheet.file.format = "log";
    let mut log = Log {
        sheet,
        has_triples,
        roles: Roles::default(),
        step: None,
        epoch: None,
        is_recap: false,
        seen: Vec::new(),
    };
    while let Some(line) = source.line()? {
        refuse_conflict(line.text, line.number)?;
        if !trim(line.text).is_empty() && !is_remark(line.text) {
            log.line(&line)?;
        }
    }
    Ok(())
}

impl Log<'_, '_> {
    fn line(&mut self, line: &Line) -> Result<(), ReadError> {
        let start = object_start(line.text);
        let text = String::from_utf8_lossy(&line.text[..start.unwrap_or(line.text.len())]);
        let pairs = match self.has_triples.then(|| pairs::triple(&text)).flatten() {
            Some([step, name, value]) => vec![
                Pair {
                    name: "step".into(),
                    value: step,
                    role: Role::Axis(0),
                },
                Pair {
                    name: name.into(),
                    value,
                    role: Role::Metric,
                },
            ],
            None => pairs::scan(&text, &mut self.roles),
        };
        let is_recap = std::mem::take(&mut self.is_recap);
        if text.contains("top") {
            let words = text.trim().to_ascii_lowercase();
            self.sheet.file.stopped_early |= words.trim_end_matches(['.', '!']) == "early stopping"
                || (STOPPED_EARLY.iter().any(|it| words.contains(it)) && !words.contains(" not "));
            self.is_recap =
                words.ends_with("best iteration is:") || words.ends_with("best iteration:");
        }
        let has_values = pairs
            .iter()
            .any(|pair| !matches!(pair.role, Role::Axis(_) | Role::Split));
        self.note_steps(&pairs);
        if !has_values && start.is_none() {
            return Ok(());
        }
        self.seen.clear();
        if let Some(start) = start {
            match json::read_object(&line.text[start..], "", self.sheet, line.number) {
                Ok(()) => {}
                Err(error) if error.code == "metric_file_too_large" => return Err(error),
                // What Python prints of its own objects only looks like JSON.
                Err(_) => {
                    self.sheet.discard_row();
                    if !line.ended {
                        self.sheet.warn_torn("line", line.number);
                    }
                    return Ok(());
                }
            }
        }
        if start.is_none() || !self.sheet.row.at.has_step() {
            for (name, value) in self.step.iter().chain(&self.epoch) {
                let id = self.sheet.column(name.as_bytes(), Some(0))?;
                self.sheet.set(id, value.as_bytes(), line.number);
            }
        }
        for pair in pairs
            .iter()
            .filter(|pair| !matches!(pair.role, Role::Axis(_)))
        {
            self.put(
                pair,
                line,
                [&*text, text.trim_end_matches('.')]
                    .iter()
                    .any(|it| it.ends_with(pair.value))
                    && start.is_none(),
            )?;
        }
        self.sheet.share_moment();
        self.sheet.row.is_recap = is_recap;
        self.sheet.end_row(line.number)
    }

    fn note_steps(&mut self, pairs: &[Pair]) {
        let owned = |pair: &Pair| (pair.name.clone(), pair.value.to_owned());
        if let Some(epoch) = pairs.iter().find(|pair| pair.role == Role::Axis(EPOCH)) {
            (self.step, self.epoch) = (None, Some(owned(epoch)));
        }
        let is_step = |pair: &&Pair| matches!(pair.role, Role::Axis(axis) if axis != EPOCH);
        if let Some(step) = pairs.iter().find(is_step) {
            self.step = Some(owned(step));
        }
    }

    fn put(&mut self, pair: &Pair, line: &Line, is_at_end: bool) -> Result<(), ReadError> {
        let own_from = (pair.role != Role::Metric).then_some(0);
        let id = self.sheet.column(pair.name.as_bytes(), own_from)?;
        match self.seen.iter().find(|seen| seen.0 == id) {
            Some(seen) if seen.1 != pair.value => self.sheet.refuse_duplicate(id, line.number),
            Some(_) => {}
            None => {
                self.seen.push((id, pair.value.to_owned()));
                self.sheet.set(id, pair.value.as_bytes(), line.number);
                if is_at_end {
                    self.sheet
                        .note_line_end(id, pair.value.as_bytes(), line.number, line.ended);
                }
            }
        }
        Ok(())
    }
}
